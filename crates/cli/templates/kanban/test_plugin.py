from pathlib import Path

from hermes.testing import load

FOLDER = Path(__file__).parent


def test_a_card_moves_between_columns() -> None:
    with load(FOLDER, name="my-plugin") as plugin:
        plugin.call("my_plugin_create_card", title="Write the docs")
        plugin.call("my_plugin_move_card", card_id=1, column="done")
        assert "Shipped" in plugin.call("my_plugin_comment_card", card_id=1, text="Shipped")
        assert plugin.call("my_plugin_list_cards", column="todo") == "[]"
        assert "Write the docs" in plugin.call("my_plugin_list_cards", column="done")
