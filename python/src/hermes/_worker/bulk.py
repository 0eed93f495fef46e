"""Keeps audio and other bulk data out of the log."""

from __future__ import annotations

MAX_SHOWN_BYTES = 256


def without_bulk(text: str) -> str:
    """Puts `<N bytes>` for each long `b'...'`. Only the text shows one from an f-string or an exception."""
    if len(text) <= MAX_SHOWN_BYTES or not ("b'" in text or 'b"' in text):
        return text
    import re
    from codecs import escape_decode

    # Two searches, since one pattern for a whole literal would keep state for each of a million escapes.
    opening = re.compile(r"""\bb(['"])""")
    ends = {quote: re.compile(rf"(?<!\\)(?:\\\\)*({quote})|[^ -~]|\Z") for quote in "'\""}
    pieces, copied, position = [], 0, 0
    while start := opening.search(text, position):
        end = ends[start[1]].search(text, start.end())
        assert end is not None, "the end of the text matches"
        position = end.end() if end[1] else end.start()
        body = text[start.end() : end.start(1) if end[1] else position]
        is_closed = end[1] and not text[position : position + 1].isalnum()
        if len(body) <= MAX_SHOWN_BYTES or not (is_closed or "\\x" in body):
            continue  # Short, or prose with an apostrophe.
        try:
            size = len(escape_decode(body)[0])
        except ValueError:  # It was cut short within an escape.
            size = len(escape_decode(body.rstrip("\\"), "ignore")[0])
        if size > MAX_SHOWN_BYTES:
            pieces += [text[copied : start.start()], f"<{size} bytes>"]
            copied = position
    return "".join(pieces) + text[copied:]
