"""Tells the host which source files a plugin writes itself, since those are no reason to reload it."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._worker.connection import Connection

_EXTENSIONS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".lua", ".php")
_MANIFESTS = ("plugin.yaml", "plugin.yml", "plugin.json")
_EVENTS = frozenset(("open", "os.rename", "os.remove"))
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def report_writes(connection: Connection) -> None:
    worker = os.getpid()
    reported: dict[str, float] = {}

    def audit(event: str, args: tuple[Any, ...]) -> None:
        # Python audits `id()` and every import too, so this line is all that most events may cost.
        if event not in _EVENTS:
            return
        if event == "os.rename":
            report(args[0], args[2])
            report(args[1], args[3])
        elif event == "os.remove":
            report(args[0], args[1])
        elif args[2] & _WRITING:
            report(args[0], -1)

    def report(file: Any, folder_descriptor: int) -> None:
        try:
            path = os.fsdecode(file)
            if not path.endswith(_EXTENSIONS) and os.path.basename(path) not in _MANIFESTS:
                return
            if folder_descriptor >= 0:  # As `shutil.rmtree` gives it.
                path = os.path.join(os.readlink(f"/proc/self/fd/{folder_descriptor}"), path)
            path = os.path.abspath(path)
        except (OSError, TypeError):  # A descriptor in place of a name, or no way to tell the folder.
            return
        # The host excuses a change for 2 s after it was told, so that the user's own edits still count.
        if time.monotonic() >= reported.get(path, 0) and os.getpid() == worker:
            reported[path] = time.monotonic() + 1
            connection.notify("plugin.wrote", {"path": path})

    sys.addaudithook(audit)
