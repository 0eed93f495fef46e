from datetime import date
from enum import Enum
from typing import Optional

from pydantic import BaseModel, Field


class Priority(str, Enum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Todo(BaseModel):
    id: int
    title: str
    priority: Priority
    due: Optional[date] = None
    done: bool = False


class TodoList(BaseModel):
    todos: list[Todo] = Field(default_factory=list)
