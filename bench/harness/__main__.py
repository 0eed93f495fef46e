from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from . import cold, install, long_session, machine, prompt, table, warm
from .track import Track

BENCHMARKS = {
    "cold": cold.without_tool,
    "cold-tool": cold.with_tool,
    "warm": warm.measure,
    "long-session": long_session.measure,
    "prompt": prompt.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser("bench/run", description="Measure Hermes beside other agents.")
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="run only this; may be repeated")
    parser.add_argument("--hermes", type=Path, metavar="PATH", help="measure this executable; build nothing")
    options = parser.parse_args()
    if options.hermes and not options.hermes.is_file():
        parser.error(f"{options.hermes} is not a file")
    install.install()
    hermes = options.hermes.resolve() if options.hermes else install.build_hermes()
    rows = []
    # Not in /tmp, which may be in memory, where a database's writes are free.
    with tempfile.TemporaryDirectory(prefix="run-", dir=install.TOOLS) as scratch:
        track = Track(Path(scratch), hermes)
        for name in options.only or BENCHMARKS:
            print(f"Measuring {name}", file=sys.stderr)
            rows += BENCHMARKS[name](track)
    print(table.markdown(rows), machine.describe(hermes), sep="\n\n")


if __name__ == "__main__":
    main()
