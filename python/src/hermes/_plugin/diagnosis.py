"""Words for why a plugin did not start. Imported only once one has failed to."""

from __future__ import annotations

import os
import shlex
import sys

from hermes._errors import (
    Fault,
    LoadError,
    PluginExecutionError,
    PluginInitializationError,
    closest,
    describe,
)
from hermes._loading.diagnosis import frames_of, install_command, modules_in, syntax_failure
from hermes._loading.project import Places


def start_failure(stage: str, error: BaseException, places: Places, folder: str | None) -> Fault:
    if mistake := syntax_failure(places, error):
        return Fault("config", mistake.message, mistake.remedy)
    frame = _guilty_frame(error, folder)
    where = f"{places.place(*frame)}: " if frame else ""
    if isinstance(error, (PluginInitializationError, PluginExecutionError)):
        remedy = str(error.remedy or "check the plugin's settings, and whatever it connects to")
        return Fault("config", f"{where}{str(error) or type(error).__name__}", remedy)
    if isinstance(error, ModuleNotFoundError) and error.name:
        return Fault("config", f"{where}{describe(error)}", _missing_import_remedy(error.name, folder))
    if isinstance(error, SystemExit):
        remedy = 'raise `PluginInitializationError` instead, or exit only under `if __name__ == "__main__":`'
    elif frame:
        remedy = "correct that line, or the settings that it uses"
    else:
        remedy = "a plugin's constructor, its factory and `initialize` take the config, or nothing"
    return Fault("failed", f"{where}{stage} failed: {describe(error)}", remedy)


def no_such_module(module: str, folder: str | None) -> LoadError:
    if folder is None:
        remedy = f"install its package again for {sys.executable}, or with `hermes plugins install`"
        return LoadError(f"the entry's module `{module}` is not installed", remedy)
    last = module.removesuffix(".py").rpartition(".")[2]
    guess = closest(last, modules_in(folder))
    remedy = (
        f"did you mean `{guess}`?" if guess and guess != last else f"create {last}.py, or correct the entry"
    )
    return LoadError(f"the entry's module `{module}` is neither in {folder} nor installed", remedy)


def _guilty_frame(error: BaseException, folder: str | None) -> tuple[str, int] | None:
    """The innermost in the plugin's own code, which is where the outermost is."""
    standard = os.path.join(os.path.dirname(os.__file__), "")
    frames = [
        frame for frame in frames_of(error) if not frame[0].startswith(standard) or "-packages" in frame[0]
    ]
    if not frames:
        return None
    home = os.path.join(folder or os.path.dirname(frames[0][0]), "")
    own = [
        frame for frame in frames if frame[0].startswith(home) and "-packages" not in frame[0][len(home) :]
    ]
    return (own or frames)[-1]


def _missing_import_remedy(missing: str, folder: str | None) -> str:
    package = missing.partition(".")[0]
    if package in ("hermes", "hermes_agent", "astrbot"):
        return "the SDK has no such module: import from `hermes`"
    if package != missing and package in sys.modules:
        return "its package was found, but has no such module: check the spelling, and the package's version"
    own_environment = f"`hermes plugins install {shlex.quote(folder) if folder else 'PACKAGE'}`"
    return (
        f"install it with `{install_command(package)}`, or list it as a requirement and run {own_environment}"
    )
