"""Calls that overlap, queue and are cancelled."""

GATE = """
    import logging, threading
    gate = threading.Event()
    ran = []
    @tool
    def wait(name: str = ""):
        ran.append(name)
        logging.info("waiting")
        gate.wait()
        return threading.get_ident()
    @tool
    async def count(): return len(ran)
    @tool
    async def release(): gate.set()
"""


def test_sync_calls_overlap(serve):
    worker = serve("""
        import threading
        barrier = threading.Barrier(16)
        @tool
        def meet(): return barrier.wait()
    """)
    for _ in range(5):
        calls = [worker.begin_tool("meet") for _ in range(16)]
        assert {int(worker.content(id)) for id in calls} == set(range(16))


def test_calls_in_turn_share_one_thread(serve):
    worker = serve(GATE)
    worker.call("release")
    assert len({worker.call("wait") for _ in range(50)}) == 1


def test_calls_past_64_queue_and_a_cancelled_one_never_runs(serve):
    worker = serve(GATE)
    *calls, cancelled = [worker.begin_tool("wait") for _ in range(81)]
    worker.await_log("waiting", count=64)
    assert worker.call("count") == "64"
    worker.cancel(cancelled)
    assert worker.error(cancelled)["kind"] == "cancelled"
    worker.call("release")
    assert len({worker.content(id) for id in calls}) == 64
    assert worker.call("count") == "80"


def test_a_cancelled_sync_call_is_answered_only_when_it_ends(serve):
    worker = serve(GATE)
    call = worker.begin_tool("wait")
    worker.await_log("waiting")
    worker.cancel(call)
    worker.call("count")
    assert not worker.is_answered(call)
    worker.call("release")
    assert worker.content(call).isdigit()


SLEEPERS = """
    import asyncio, functools, logging
    async def forever():
        try:
            logging.info("asleep")
            await asyncio.Event().wait()
        finally:
            logging.info("cleaned up")
    @tool
    async def direct(): await forever()
    @tool
    def wrapped(): return forever()
"""


def test_a_cancelled_async_call_cleans_up_and_is_answered(serve):
    worker = serve(SLEEPERS)
    for name in ("direct", "wrapped"):
        call = worker.begin_tool(name)
        worker.await_log("asleep")
        worker.cancel(call)
        assert worker.error(call)["kind"] == "cancelled"
        assert worker.logs.pop() == {
            "level": "info",
            "message": "cleaned up",
            "request_id": f"request-{call}",
        }
        worker.logs.clear()


def test_a_cancel_on_the_heels_of_its_call_is_answered_once(serve):
    worker = serve(SLEEPERS)
    calls = []
    for name in ("direct", "wrapped") * 200:
        calls.append(worker.begin_tool(name))
        worker.cancel(calls[-1])
    assert {worker.error(id)["kind"] for id in calls} == {"cancelled"}


def test_async_calls_overlap_on_one_loop_with_objects_made_at_import(serve):
    worker = serve("""
        import asyncio
        everyone = asyncio.Event()
        arrived = []
        @tool
        async def meet():
            arrived.append(1)
            if len(arrived) == 100:
                everyone.set()
            await everyone.wait()
            return id(asyncio.get_running_loop())
    """)
    calls = [worker.begin_tool("meet") for _ in range(100)]
    assert len({worker.content(id) for id in calls}) == 1


def test_the_loop_outlives_an_exit_in_a_subtask(serve):
    worker = serve("""
        import asyncio, sys
        async def leave(): sys.exit("gone")
        @tool
        async def spawn(): await asyncio.ensure_future(leave())
        @tool
        async def fine(): return "fine"
    """)
    assert worker.fail("spawn")["message"] == "SystemExit: gone"
    assert worker.call("fine") == "fine"


def test_a_sync_tool_may_run_a_loop_of_its_own(serve):
    worker = serve("""
        import asyncio
        asyncio.run(asyncio.sleep(0))
        @tool
        def own(): return asyncio.run(asyncio.sleep(0, "own"))
        @tool
        async def shared(): return "shared"
    """)
    assert [worker.call(name) for name in ("shared", "own")] == ["shared", "own"]


def test_large_answers_from_many_threads_do_not_mix(serve):
    worker = serve("""
        @tool
        def repeat(text: str): return text * 300_000
    """)
    calls = {letter: worker.begin_tool("repeat", text=letter) for letter in "abcdefghijkl"}
    assert all(worker.content(id) == letter * 300_000 for letter, id in calls.items())


def test_a_lone_call_can_use_what_its_import_tied_to_a_thread(serve):
    worker = serve("""
        import sqlite3
        database = sqlite3.connect(":memory:")

        @tool
        def ask(): return database.execute("SELECT 7").fetchone()[0]
    """)
    assert [worker.call("ask") for _ in range(3)] == ["7"] * 3
