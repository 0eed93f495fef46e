"""The worker's streams, its logs and its exit."""

import signal

import pytest

from conftest import PATIENCE, unpack_sdk


def test_nothing_that_user_code_prints_reaches_the_wire(serve):
    source = """
        import os, subprocess, sys
        print("at import")
        @tool
        def noisy():
            print("雨 \\udc80")
            os.write(1, b"raw\\n")
            sys.__stdout__.write("original\\n")
            sys.stdout.buffer.write(b"bytes\\n")
            subprocess.run(["echo", "child"], check=True)
            return "done"
    """
    worker = serve(source, LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    assert worker.call("noisy") == "done"
    assert worker.stderr.splitlines() == ["at import", "雨 \\udc80", "raw", "original", "bytes", "child"]


def test_input_is_empty_for_tools_and_their_children(serve):
    worker = serve("""
        import subprocess
        @tool
        def ask(): return input()
        @tool
        def child(): return subprocess.check_output(["cat"], text=True)
    """)
    assert worker.fail("ask")["message"].startswith("EOFError")
    assert worker.call("child") == ""


def test_a_crash_leaves_the_last_words_and_the_place(serve):
    worker = serve("""
        import os, resource
        @tool
        def crash():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            print("last words", end="")
            os.abort()
    """)
    worker.begin_tool("crash")
    assert not worker.receive()
    assert "last words" in worker.stderr
    assert "line 7 in crash" in worker.stderr


@pytest.mark.parametrize("child", ["os.fork() or linger()", "os.system(f'cat {fifo} &')"])
def test_a_surviving_child_does_not_hide_the_workers_death(serve, child):
    worker = serve(f"""
        import os
        fifo = "fifo"
        def linger():
            open(fifo).read()
            os._exit(0)
        @tool
        def die():
            os.mkfifo(fifo)
            {child}
            os._exit(9)
    """)
    worker.begin_tool("die")
    try:
        assert not worker.receive()
    finally:
        (worker.root / "fifo").write_text("")


def test_multiprocessing_works_in_a_tool(serve):
    worker = serve("""
        import logging, multiprocessing
        def square(n):
            logging.warning("squaring")
            return n * n
        @tool
        def squares(method: str):
            with multiprocessing.get_context(method).Pool(1) as pool:
                return pool.map(square, [2, 3])
    """)
    assert worker.call("squares", method="fork") == "[4, 9]"
    assert "squaring" in worker.stderr
    assert worker.call("squares", method="spawn") == "[4, 9]"


def test_logging_is_forwarded_from_info_up(serve):
    worker = serve("""
        import logging
        logging.basicConfig(level=logging.INFO)
        log = logging.getLogger(__name__)
        log.info("loaded")
        @tool
        def chatty():
            log.debug("hidden")
            log.warning("careful, %s", "雨")
            log.critical("dire")
    """)
    worker.call("chatty")
    assert worker.logs == [
        {"level": "info", "message": "loaded"},
        {"level": "warning", "message": "careful, 雨", "request_id": "request-2"},
        {"level": "error", "message": "dire", "request_id": "request-2"},
    ]
    assert worker.stderr == ""


def test_the_users_own_log_file_still_works(serve):
    worker = serve("""
        import logging
        logging.basicConfig(filename="own.log", format="%(message)s!")
        @tool
        def chatty(): logging.info("hello")
    """)
    worker.call("chatty")
    assert (worker.root / "own.log").read_text() == "hello!\n"
    assert [log["message"] for log in worker.logs] == ["hello"]


def stop(worker, how):
    if how == "close":
        return worker.close()
    worker.process.terminate()
    return worker.process.wait(PATIENCE)


LINGERING = """
    import atexit, logging, threading
    journal = open("journal", "w")
    atexit.register(lambda: print("exit handler on", threading.current_thread().name))
    threading.Thread(target=threading.Event().wait).start()
    @tool
    def note(): journal.write("noted")
    @tool
    def hang():
        logging.info("hanging")
        threading.Event().wait()
"""


@pytest.mark.parametrize("how", ["close", "terminate"])
def test_an_idle_worker_runs_exit_handlers_and_flushes_files(serve, how):
    worker = serve(LINGERING)
    worker.call("note")
    assert stop(worker, how) == 0
    assert worker.stderr == "exit handler on MainThread\n"
    assert (worker.root / "journal").read_text() == "noted"


@pytest.mark.parametrize("how", ["close", "terminate"])
def test_a_busy_worker_flushes_files_and_leaves(serve, how):
    worker = serve(LINGERING)
    worker.call("note")
    worker.begin_tool("hang")
    worker.await_log("hanging")
    assert stop(worker, how) == 0
    assert worker.stderr == ""
    assert (worker.root / "journal").read_text() == "noted"


@pytest.mark.parametrize(("how", "status"), [("close", 0), ("terminate", -signal.SIGTERM)])
def test_a_worker_that_hangs_in_an_import_leaves(start, how, status):
    worker = start(
        {"slow.py": "import logging, threading; logging.info('hanging'); threading.Event().wait()"}
    )
    worker.begin_initialize(["slow"])
    worker.await_log("hanging")
    assert stop(worker, how) == status


def test_an_exit_handler_that_hangs_is_not_waited_for(serve):
    worker = serve("""
        import atexit, threading
        atexit.register(threading.Event().wait)
        @tool
        def idle(): pass
    """)
    assert worker.close() == 0


def test_ctrl_c_is_left_to_the_host(serve):
    worker = serve("""
        @tool
        def alive(): return "alive"
    """)
    worker.process.send_signal(signal.SIGINT)
    assert worker.call("alive") == "alive"
    assert worker.close() == 0


def test_a_sigterm_that_lands_on_another_thread_is_noticed(serve):
    worker = serve("""
        import signal, threading
        @tool
        def leave():
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
    """)
    worker.begin_tool("leave")
    assert worker.process.wait(PATIENCE) == 0


def test_only_the_sdk_keeps_bytecode_where_that_is_turned_off(start, tmp_path):
    sdk = unpack_sdk(tmp_path)
    worker = start({"demo.py": "def ping(): pass"}, sdk=sdk, PYTHONDONTWRITEBYTECODE="1")
    assert worker.initialize([{"module": "demo", "name": "ping"}]).problems == []
    assert len(list((sdk / "hermes").rglob("*.pyc"))) == len(list((sdk / "hermes").rglob("*.py")))
    assert list(worker.root.rglob("*.pyc")) == []
