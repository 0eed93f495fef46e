"""Which code's bytecode is kept, and which is compiled afresh."""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import SourceFileLoader, cache_from_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def keep_bytecode() -> None:
    """Keeps the SDK's, even where `PYTHONDONTWRITEBYTECODE` is set, as it is in many containers.

    That setting is there to keep the user's folders clean. The SDK lies in the host's cache, and compiling it
    anew takes longer than starting Python.
    """
    package = os.path.dirname(os.path.dirname(__file__))
    if not sys.dont_write_bytecode or os.path.exists(cache_from_source(__file__)):
        return
    if not os.access(package, os.W_OK):
        return
    sys.dont_write_bytecode = False
    try:
        for folder, _, names in os.walk(package):
            for name in names:
                if name.endswith(".py"):
                    SourceFileLoader(name, os.path.join(folder, name)).get_code(name)
    finally:
        sys.dont_write_bytecode = True


def compile_editable_code_afresh() -> None:
    """Bytecode is matched to its source by size and whole seconds, so a quick second save would be missed."""
    settled = tuple(
        os.path.join(os.path.dirname(file), "") for file in (os.__file__, os.path.dirname(__file__))
    )
    loader: Any = SourceFileLoader
    cached_code = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        path = self.get_filename(name)
        if path.startswith(settled) or "site-packages" in path or "dist-packages" in path:
            return cached_code(self, name)
        return self.source_to_code(self.get_data(path), path)

    loader.get_code = get_code
