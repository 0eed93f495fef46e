"""The host's log and a download's progress, through `logging`."""

from __future__ import annotations

import logging
import sys
from contextlib import suppress
from typing import Any

logger = logging.getLogger("hermes")


def log(news: dict[str, Any]) -> None:
    logger.log(news["level"], "%s", news["message"], extra={"agent": news["agent"]})


class Progress:
    """Says each notice, and each tenth of a download."""

    def __init__(self) -> None:
        self._reported = ("", 0)

    def report(self, news: dict[str, Any]) -> None:
        if not news.get("bytes"):
            return _show(news["message"])
        done, total = news["bytes"]
        now = (news["message"], done * 10 // max(total, 1))
        if now != self._reported:
            self._reported = now
            _show(f"{news['message']}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")


def _show(line: str) -> None:
    if logger.level != logging.NOTSET or (logger.isEnabledFor(logging.INFO) and logger.hasHandlers()):
        logger.info("%s", line)
    elif sys.stderr is not None:
        # Left as it comes, `logging` would hide gigabytes of download behind minutes of silence.
        with suppress(OSError, ValueError):
            print(line, file=sys.stderr, flush=True)
