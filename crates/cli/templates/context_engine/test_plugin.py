from pathlib import Path

from hermes.testing import load

FOLDER = Path(__file__).parent


def test_it_adds_the_note_and_drops_old_turns() -> None:
    with load(FOLDER, config={"note": "Be kind."}) as plugin:
        messages = plugin.build_context(["old", "new"])
        assert [message["content"] for message in messages] == ["Be kind.", "old", "new"]
        assert [message["content"] for message in plugin.compress_context(messages)] == ["Be kind.", "new"]
