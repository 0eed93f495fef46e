"""Top-level packages that exist only in a worker and under the test kit, so as to shadow none elsewhere."""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

STYLE_PACKAGES = ("astrbot", "hermes_agent")
_FOLDER = os.path.join(os.path.dirname(__file__), "packages")


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [_FOLDER]) if name in STYLE_PACKAGES else None


def install_styles() -> None:
    """From here on, they win over installed packages of the same names."""
    if _FOLDER not in sys.path:
        sys.meta_path.insert(0, _Finder())
        # For the processes that `multiprocessing` spawns, which inherit the path but no finder.
        sys.path.insert(0, _FOLDER)
