"""Each contender, set up to talk to the scripted model."""

from __future__ import annotations

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from .install import AGENTS, AICHAT, WORKER_PYTHON, Peer
from .track import Program, Track

NO_HISTORY = {"type": "buffer", "max_messages": 0}


def hermes(
    track: Track,
    *arguments: str,
    folder: Path | None = None,
    tool: str | None = None,
    endpoint: str | None = None,
    **config: object,
) -> Program:
    """Hermes in a new project, or with a new config in `folder`. `tool` names a module in bench/agents."""
    folder = folder or track.new_folder()
    endpoint = endpoint or track.model.url
    config["model"] = {"endpoint": endpoint, "api_key": "${OPENAI_API_KEY}", "model_name": "scripted"}
    if tool:
        config["agent"] = {"python": str(WORKER_PYTHON)}
        config["tools"] = [{"name": "get_weather", "module": tool}]
        for module in (tool, "weather"):
            shutil.copy(AGENTS / f"{module}.py", folder)
    write_config(folder, config)
    return Program([track.hermes, *arguments], folder, has_tool=tool is not None)


def hermes_with_plugins(track: Track, *arguments: str, **config: Any) -> Program:
    """Hermes in a new project, whose tool is to come from a plugin."""
    return replace(hermes(track, *arguments, agent={"python": str(WORKER_PYTHON)}, **config), has_tool=True)


def python_peer(track: Track, peer: Peer, mode: str = "sync", *, has_tool: bool = False) -> Program:
    command: list[str | Path] = [peer.python, peer.script, mode]
    return Program([*command, "--tool"] if has_tool else command, track.new_folder(), has_tool)


def aichat(track: Track) -> Program:
    folder, url = track.new_folder(), track.model.url
    client = {"type": "openai-compatible", "name": "local", "api_base": url, "models": [{"name": "scripted"}]}
    write_config(folder, {"model": "local:scripted", "clients": [client], "sync_models_url": url})
    return Program([AICHAT], folder)


def write_config(folder: Path, config: dict[str, object]) -> None:
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in config.items())
    (folder / "config.yaml").write_text("".join(lines))
