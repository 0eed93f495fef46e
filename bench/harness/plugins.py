"""Puts the plugins of bench/plugins into a project."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

from .install import ROOT
from .track import Track

SOURCES = ROOT / "bench/plugins"


def add_plugin(project: Path, name: str, source: str, edits: Mapping[str, str] | None = None) -> None:
    folder = project / "plugins" / name
    folder.mkdir(parents=True)
    (folder / "plugin.yaml").write_text(f"name: {name}\nversion: 1.0.0\nentry_point: plugin:Subject\n")
    save_plugin(project, name, source, edits)


def save_plugin(project: Path, name: str, source: str, edits: Mapping[str, str] | None = None) -> None:
    """Writes in place, as most editors do. `edits` maps pieces of the source to what replaces them."""
    code = (SOURCES / f"{source}.py").read_text()
    for old, new in (edits or {}).items():
        if old not in code:
            sys.exit(f"bench: {source}.py should contain {old!r}")
        code = code.replace(old, new)
    (project / "plugins" / name / "plugin.py").write_text(code)


def check_tools_offered(track: Track, count: int) -> None:
    """A plugin that fails to load costs no answer, and would only make the run look quicker."""
    names = [tool["function"]["name"] for tool in track.model.last_request["tools"]]
    if len(names) != count:
        sys.exit(f"bench: the model should be offered {count} tools, not {names}")
