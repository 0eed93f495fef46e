"""Keeps the SDK's own bytecode, even where `PYTHONDONTWRITEBYTECODE` is set, as it is in many containers.

That setting is there to keep the user's folders clean. The SDK lies in the host's cache, and compiling it
anew takes longer than starting Python.
"""

import os
import sys
from _frozen_importlib_external import SourceFileLoader, cache_from_source


def keep_bytecode() -> None:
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
