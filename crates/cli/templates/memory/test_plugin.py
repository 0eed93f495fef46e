from pathlib import Path

from hermes.testing import load

FOLDER = Path(__file__).parent


def test_it_remembers_finds_and_forgets(tmp_path: Path) -> None:
    with load(FOLDER, config={"file": str(tmp_path / "history.json")}) as plugin:
        plugin.append_history("ada", ["I like tea"])
        plugin.append_history("ada", ["And cake"])
        assert [message["content"] for message in plugin.read_history("ada")] == ["I like tea", "And cake"]
        assert [hit["session"] for hit in plugin.search_history("TEA")] == ["ada"]
        plugin.clear_history("ada")
        assert plugin.read_history("ada") == []
