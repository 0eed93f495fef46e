import os
import time
from pathlib import Path

from hermes import Task, handler, tool


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool
def edition() -> str:
    """Say which edition of this file runs."""
    return "first edition"


@tool
def worker() -> int:
    """Give this process's id."""
    return os.getpid()


@tool
def note(file: str) -> str:
    """Add a line to a file."""
    with open(file, "a") as notes:
        notes.write("ran\n")
    return "noted"


@tool
def linger(name: str) -> str:
    """Make NAME.began, and wait for NAME.go."""
    Path(f"{name}.began").touch()
    while not Path(f"{name}.go").exists():
        time.sleep(0.02)
    return "waited"


@tool
def spill() -> str:
    """Print the project's variables, and give them back."""
    print(text := Path(".env").read_text(), flush=True)
    return text


@handler
def describe(task: Task) -> dict:
    return {"id": task.id, "params": task.params, "metadata": task.metadata}


@handler
def collapse(task: Task) -> str:
    raise ValueError("collapsed over " + " ".join(Path(".env").read_text().split()))
