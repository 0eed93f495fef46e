"""`python -m hermes`: the `hermes` command, for when its folder isn't on `PATH`."""

import os
import sys

from hermes._embedding.executables import folders

if __name__ == "__main__":
    for folder in folders():
        if os.access(command := os.path.join(folder, "hermes"), os.X_OK):
            os.execv(command, [command, *sys.argv[1:]])
    sys.exit("error: the `hermes` command isn't installed with this package\n  help: install hermes-agent-rs")
