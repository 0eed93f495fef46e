"""Words for what failed to load. Imported only once something has."""

from __future__ import annotations

import os
import shlex
import sys
import traceback
from typing import TYPE_CHECKING, Any

from hermes._errors import LoadError, closest, describe
from hermes._loading.project import SDK_FOLDER, Places, Project, is_path
from hermes._marks import mark_of

if TYPE_CHECKING:
    from types import ModuleType

# Well-known packages that are installed under another name than they are imported by.
_DISTRIBUTIONS = {
    "Crypto": "pycryptodome",
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "jwt": "pyjwt",
    "pptx": "python-pptx",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def frames_of(error: BaseException) -> list[tuple[str, int]]:
    """The file and line of each frame outside the SDK, innermost last."""
    return [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("<", os.path.join(SDK_FOLDER, "hermes", "")))
    ]


def syntax_failure(places: Places, error: BaseException) -> LoadError | None:
    if not isinstance(error, SyntaxError) or not error.filename or error.filename.startswith("<"):
        return None
    version = ".".join(map(str, sys.version_info[:2]))
    message = f"{places.place(error.filename, error.lineno)}: {type(error).__name__}: {error.msg}"
    return LoadError(message, f"correct that line; it is read by Python {version}")


def install_command(package: str) -> str:
    return f"{shlex.quote(sys.executable)} -m pip install {_DISTRIBUTIONS.get(package, package)}"


def import_failure(project: Project, module: str, error: BaseException) -> LoadError:
    frames = frames_of(error)
    if mistake := syntax_failure(project, error):
        return mistake
    if not frames:
        if isinstance(error, ModuleNotFoundError) or not module.partition(".")[0]:
            return _no_such_module(project, module)
        return LoadError(f"`{module}` can't be imported: {describe(error)}", "check that it is Python source")

    own = [frame for frame in frames if frame[0].startswith(project.root) and "site-packages" not in frame[0]]
    file, line = (own or frames)[-1]
    place = project.place(file, line)
    if isinstance(error, ModuleNotFoundError) and error.name:
        return LoadError(f"{place}: {describe(error)}", _missing_import_remedy(project, file, error.name))
    if isinstance(error, SystemExit):
        remedy = 'move the code that exits under `if __name__ == "__main__":`'
        return LoadError(f"{place}: the module exits when imported: {describe(error)}", remedy)
    remedy = "correct that line, or move it into the function: it runs when the module is imported"
    return LoadError(f"{place}: {describe(error)}", remedy)


def nothing_chosen(kind: str, module: ModuleType, entry: dict[str, Any], marked: list[str]) -> LoadError:
    """The module was imported, but lacks what the entry asks for."""
    source, wanted = entry["module"], entry.get("function") or entry.get("name")
    if not wanted:
        remedy = f"put `@{kind}` above a function, or give a function's `name`"
        other = "handler" if kind == "tool" else "tool"
        if any(mark_of(value, other) for value in vars(module).values()):
            remedy = f"it has a `@{other}`: list it under `{other}s:`"
        elif inner := [name for folder in getattr(module, "__path__", ()) for name in modules_in(folder)]:
            remedy = f"it is a folder: list each module in it, such as `{module.__name__}.{inner[0]}`"
        return LoadError(f"`{source}` has no function marked `@{kind}`", remedy)
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__ and name[0] != "_"
    ]
    known = defined if entry.get("function") else list(dict.fromkeys(marked + defined))
    if guess := closest(wanted, known):
        remedy = f"did you mean `{guess}`?"
    else:
        remedy = f"name one of: {', '.join(known)}" if known else f"define `{wanted}` there"
    return LoadError(f"`{source}` has no function named `{wanted}`", remedy)


def _no_such_module(project: Project, module: str) -> LoadError:
    file = os.path.relpath(project.stem_of(module) + ".py", project.root)
    if not module.partition(".")[0] and not is_path(module):
        remedy = "give a dotted name such as `tools.weather`, or a path"
    elif guess := _similar_module(project, module):
        remedy = f"did you mean `{guess}`?"
    elif is_path(module) or os.path.isdir(os.path.join(project.root, module.partition(".")[0])):
        remedy = f"create {file} in {project.root}"
    else:
        remedy = f"create {file} in {project.root}, or install its package for {sys.executable}"
    return LoadError(f"there is no module `{module}`", remedy)


def _missing_import_remedy(project: Project, importer: str, missing: str) -> str:
    package = missing.partition(".")[0]
    if package in ("hermes", "hermes_agent"):
        return "import `tool`, `handler` and `Task` from `hermes`"
    if package in modules_in(os.path.dirname(importer)) and package == missing:
        return f"that module is beside this one: write `from . import {package}`"
    if package != missing and (guess := _similar_module(project, missing)):
        return f"did you mean `{guess}`?"
    if package != missing and package in sys.modules:
        return f"`{package}` was found, but has no such module: check the spelling, and the package's version"
    return f"install it: {install_command(package)}"


def _similar_module(project: Project, module: str) -> str | None:
    """Mends each part of a name against the project's files. Failing that, looks for it in `tools/`."""
    parts = os.path.relpath(project.stem_of(module), project.root).split(os.sep)
    for attempt in (parts, ["tools", parts[-1]]):
        found: list[str] = []
        for part in attempt:
            guess = closest(part, modules_in(os.path.join(project.root, *found)))
            if guess is None:
                break
            found.append(guess)
        else:
            if found != parts and os.path.isfile(os.path.join(project.root, *found) + ".py"):
                return "/".join(found) + ".py" if is_path(module) else ".".join(found)
    return None


def modules_in(folder: str) -> list[str]:
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__"))]
    except OSError:
        return []
    return sorted(e.name.removesuffix(".py") for e in entries if e.name.endswith(".py") or e.is_dir())
