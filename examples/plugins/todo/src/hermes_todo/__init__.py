"""A to-do list in a JSON file: `data/todo.json`, or the setting `file`."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Optional

from hermes_agent.plugin import Plugin
from hermes_agent.tools import tool

from hermes import PluginExecutionError

from .models import Priority, Todo, TodoList


class TodoPlugin(Plugin):
    def __init__(self) -> None:
        super().__init__(name="todo", version="1.0.0", description="Keeps a to-do list")
        self._file = Path(self.config.get("file", "data/todo.json"))

    def get_tools(self) -> list[Callable[..., object]]:
        return [self.add_todo, self.list_todos, self.complete_todo]

    @tool
    def add_todo(self, title: str, priority: Priority = Priority.MEDIUM, due: Optional[date] = None) -> Todo:
        """Add an item to the to-do list.

        Args:
            title: What is to be done.
            priority: How urgent it is.
            due: The day by which it must be done, if there is one.
        """
        stored = self._read()
        todo = Todo(id=len(stored.todos) + 1, title=title, priority=priority, due=due)
        stored.todos.append(todo)
        self._write(stored)
        return todo

    @tool(read_only=True)
    def list_todos(self, include_done: bool = False) -> list[Todo]:
        """List the to-do items, the most urgent first.

        Args:
            include_done: Whether to list finished items too.
        """
        todos = [todo for todo in self._read().todos if include_done or not todo.done]
        return sorted(todos, key=lambda todo: (list(Priority).index(todo.priority), todo.due or date.max))

    @tool
    def complete_todo(self, id: int) -> Todo:
        """Mark a to-do item as done.

        Args:
            id: The item's id, from the list.
        """
        stored = self._read()
        todo = next((todo for todo in stored.todos if todo.id == id), None)
        if todo is None:
            raise PluginExecutionError(f"there is no item {id}; list the items to see their ids")
        todo.done = True
        self._write(stored)
        return todo

    def _read(self) -> TodoList:
        return TodoList.model_validate_json(self._file.read_bytes()) if self._file.exists() else TodoList()

    def _write(self, stored: TodoList) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(".draft")
        draft.write_text(stored.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(self._file)
