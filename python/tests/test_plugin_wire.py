"""What must not reach the host as it is: bulk data in the log, and values that its parser refuses."""

import pytest

from hermes._worker.bulk import without_bulk

AUDIO = bytes(range(256)) * 4
PROSE = f"plan b's {'very ' * 100}long, and it's fine"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"got {AUDIO} and {AUDIO * 2}.", "got <1024 bytes> and <2048 bytes>."),
        (str({"id": b"ab", "data": bytearray(300)}), "{'id': b'ab', 'data': bytearray(<300 bytes>)}"),
        (str(b"it's" * 100), "<400 bytes>"),
        (str([b"\\" * 300, 1]), "[<300 bytes>, 1]"),
        (f"{str(bytes(999))[:1204]}\nnext", "<300 bytes>\nnext"),
        (str(bytes(256)), str(bytes(256))),
        (PROSE, PROSE),
    ],
    ids=range(7),
)
def test_long_bytes_are_replaced_by_their_size(text, shown):
    assert without_bulk(text) == shown


def test_no_way_of_logging_bytes_shows_them(plugin):
    worker = plugin("""
        class Demo(Plugin):
            @tool
            def hear(self):
                audio = bytes(range(250)) * 400
                self.log.info("%s", audio)
                self.log.info(audio)
                self.log.info(f"{audio}")
                raise ValueError(audio)
    """)
    assert worker.fail("hear")["message"] == "ValueError: <100000 bytes>"
    *records, traceback = [log["message"] for log in worker.logs]
    assert records == ["<100000 bytes>"] * 3
    assert traceback.endswith("ValueError: <100000 bytes>")


VALUES = """
    def nest(depth): return [nest(depth - 1)] if depth else 0
    class Demo(Plugin):
        def give(self, code): return eval(code)
        def on_tool_call(self, name): return {"value": eval(name)}
        @tool
        def send(self, code: str): get_tool("other").run(value=eval(code))
"""


@pytest.mark.parametrize(
    ("code", "flaw"), [("nest(126)", "nested"), ("10**309", "too large"), ("[-10**5000]", "too large")]
)
def test_a_value_that_the_host_could_not_parse_fails_only_its_call(plugin, code, flaw):
    worker = plugin(VALUES)
    assert flaw in worker.error(worker.begin("plugin.invoke", method="give", args=[code]))["message"]
    assert worker.error(worker.begin("hook.call", hook="on_tool_call", name=code))["kind"] == "failed"
    assert flaw in worker.fail("send", code=code)["message"]
    assert worker.callbacks == []


def test_values_at_the_limits_pass(plugin):
    worker = plugin(VALUES)
    assert worker.ask("plugin.invoke", method="give", args=["10**308"]) == {"value": 10**308}
    # The message and its result are two of the 127 levels.
    assert str(worker.ask("plugin.invoke", method="give", args=["nest(125)"])).count("[") == 125
