from pathlib import Path

from hermes.testing import load

FOLDER = Path(__file__).parent


def test_it_picks_a_rule_only_when_the_text_names_it() -> None:
    with load(FOLDER) as plugin:
        assert plugin.classify_intent("a billing question", ["weather", "billing"]) == "billing"
        assert plugin.classify_intent("hello", ["weather", "billing"]) is None
