"""The decorators, as a user's own tests meet them."""

import pytest

from hermes import Task, handler, tool
from hermes._marks import mark_of
from hermes._styles import install_styles


@pytest.mark.parametrize(
    ("decorate", "name"),
    [(tool, None), (tool(), None), (tool("sum"), "sum"), (tool(name="sum", description="Adds."), "sum")],
)
def test_a_tool_is_the_same_function(decorate, name):
    def add(a, b):
        return a + b

    assert decorate(add) is add
    assert mark_of(add, "tool").name == name
    assert mark_of(add, "handler") is None


def test_both_spellings_are_one_decorator():
    install_styles()
    import hermes_agent.tools

    assert hermes_agent.tools.tool is tool


def test_a_handler_can_be_called_with_a_task_made_by_hand():
    @handler("shout", cache=True)
    def shout(task):
        return f"{task}! {task.params} {task.history}"

    assert shout(Task("hey")) == "hey! {} []"


def test_a_name_must_be_text():
    with pytest.raises(TypeError, match="name must be a string, not int"):
        tool(name=3)
