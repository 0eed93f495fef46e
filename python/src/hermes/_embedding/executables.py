"""Where the installer put the command and the engines that came with this package."""

from __future__ import annotations

import sysconfig
from pathlib import Path


def folders() -> list[str]:
    site = Path(__file__).parents[2]
    # PREFIX/lib/pythonX.Y/site-packages goes with PREFIX/bin, and `pip install --target DIR` makes DIR/bin.
    prefix = site.parent.parent.parent if site.name.endswith("-packages") else site
    # The interpreter's own folder is the one for an editable install.
    found = [str(prefix / "bin"), sysconfig.get_path("scripts")]
    return list(dict.fromkeys(found))
