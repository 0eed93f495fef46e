import asyncio
import atexit
import ctypes
import os
import signal
import subprocess
import threading
import time

from hermes import handler, tool

meeting = threading.Barrier(2)


@tool(read_only=True)
def weather(city: str, days: int = 1) -> dict:
    """Look up a city's weather.

    Args:
        city: The city's name.
    """
    print("looking it up")
    return {"city": city, "days": days}


@tool
def tally() -> str:
    with open("tally", "a") as file:
        file.write("|")
    return "counted"


@tool
def meet() -> str:
    meeting.wait(20)
    return "met"


@tool
def pid() -> int:
    return os.getpid()


@tool
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@tool
def repeat(text: str, times: int) -> str:
    return text * times


@tool
def fail() -> str:
    print("chatter\n" * 300)
    time.sleep(0.05)
    raise ValueError("no such luck")


@tool
def segfault() -> str:
    return ctypes.string_at(0)


@tool
def leave() -> str:
    os._exit(3)


@tool
def freeze() -> str:
    """Hangs while holding the interpreter's lock."""
    ctypes.PyDLL(None).sleep(600)


@tool
async def doze() -> str:
    await asyncio.sleep(600)


@tool
def spawn() -> str:
    def deaf():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    children = [
        subprocess.Popen(["sleep", "600"], start_new_session=own, preexec_fn=deaf) for own in (False, True)
    ]
    atexit.register(tally)
    with open("family", "w") as file:
        print(os.getpid(), os.getpgid(0), *(child.pid for child in children), file=file)
    return "spawned"


@tool
def spawn_and_hang() -> str:
    spawn()
    freeze()


@handler
def order(task):
    return f"order {task.params['number']} for {task.session} after {len(task.history)}"


@handler
def slow(task):
    time.sleep(600)


@handler
def broken(task):
    raise KeyError("gone")
