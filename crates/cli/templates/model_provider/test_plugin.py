from pathlib import Path

from hermes.testing import load

FOLDER = Path(__file__).parent


def test_it_streams_its_reply() -> None:
    with load(FOLDER) as plugin:
        reply = plugin.complete_chat(["hello"])
        assert reply["chunks"] == ["You said: ", "hello"]
        assert reply["message"]["content"] == "You said: hello"
