from pathlib import Path

from hermes import Block
from hermes.testing import load

FOLDER = Path(__file__).parent


def test_it_blocks_only_the_forbidden_word() -> None:
    with load(FOLDER, config={"forbidden": "swordfish"}) as plugin:
        assert plugin.on_message("Good morning") == "Good morning"
        assert isinstance(plugin.on_message("The word is Swordfish"), Block)
