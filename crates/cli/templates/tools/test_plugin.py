from pathlib import Path

from hermes.testing import load

FOLDER = Path(__file__).parent


def test_it_greets_by_name() -> None:
    with load(FOLDER, config={"greeting": "Hi"}) as plugin:
        assert plugin.call("my_plugin_greet", name="Ada") == "Hi, Ada!"
