"""A plugin that misbehaves on request. It speaks the protocol itself, or the SDK would stop much of it."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time


def send(**message):
    sys.stdout.write(json.dumps(message) + "\n")
    sys.stdout.flush()


def answer(id, content):
    send(id=id, result={"content": str(content)})


def ignore_sigterm():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def note(*pids):
    with open("pids", "a") as file:
        print(*pids, file=file)


def daemon(**options):
    """Leaves the session, the process tree and the environment behind."""
    script = "/bin/sleep 600 >/dev/null 2>&1 & echo $!"
    started = subprocess.run(["/bin/sh", "-c", script], env={}, stdout=subprocess.PIPE, **options)
    return int(started.stdout)


def misbehave(id, how):
    if how == "exit":
        os._exit(3)
    if how == "segfault":
        ctypes.string_at(0)
    if how == "deaf":
        ignore_sigterm()
        note(daemon(start_new_session=True))
    if how in ("hang", "deaf"):
        time.sleep(600)
    if how == "fork":
        note(subprocess.Popen(["sleep", "600"]).pid, daemon(start_new_session=True))
    if how == "eat":
        hoard = [os.urandom(1 << 20) for _ in range(400)]
        time.sleep(len(hoard))
    if how == "child-eats":
        eating = "import os, time; hoard = os.urandom(400 << 20); time.sleep(600)"
        subprocess.run([sys.executable, "-c", eating], start_new_session=True)
    if how == "flood":
        sys.stderr.write("flood\n" * 200_000)
        for _ in range(20_000):
            send(method="log", params={"level": "info", "message": "flood"})
    if how == "print":
        print("hello, standard output", flush=True)
    if how == "twice":
        answer(id, "first")
    if how == "late":
        return threading.Timer(2.1, answer, (id, "late")).start()
    if how == "half":
        sys.stdout.write('{"id": ')
        return sys.stdout.flush()
    if how == "huge":
        return answer(id, "x" * (40 << 20))
    if how == "nonsense":
        return send(id=id, result={"content": 7})
    answer(id, how)


note(os.getpid())
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "initialize":
        send(
            id=message["id"],
            result={"protocol": 1, "tools": [{"name": "do", "parameters": {"type": "object"}}]},
        )
    elif message["method"] == "tool.call":
        misbehave(message["id"], message["params"]["arguments"]["how"])
