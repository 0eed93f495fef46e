"""Reads docstrings in the Google, NumPy and Sphinx styles, in English or Chinese."""

from __future__ import annotations

_PARAMETER_HEADINGS = {
    *("args", "arguments", "parameters", "params", "attributes", "other parameters"),
    *(
        "keyword args",
        "keyword arguments",
        "参数",
        "参数说明",
        "参数列表",
        "输入参数",
        "入参",
        "属性",
        "參數",
    ),
}
# These speak of the Python call, which the model never sees.
_DROPPED_HEADINGS = {"returns", "return", "yields", "raises", "返回", "返回值", "返回结果", "异常", "抛出"}
_KEPT_HEADINGS = {"example", "examples", "note", "notes", "warning", "示例", "例子", "注意", "说明", "备注"}
_HEADINGS = _PARAMETER_HEADINGS | _DROPPED_HEADINGS | _KEPT_HEADINGS
_SPHINX_PARAMETERS = {"param", "parameter", "arg", "argument", "key", "keyword", "ivar"}
_SPHINX_FIELDS = _SPHINX_PARAMETERS | {"type", "vartype", "return", "returns", "rtype", "raise", "raises"}


def parse_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The description of the whole, and of each parameter."""
    lines = _dedent(docstring or "")
    summary: list[str] = []
    parameters: dict[str, str] = {}
    at = 0
    while at < len(lines):
        heading, rest = _split_at_colon(lines[at].strip())
        heading = heading.lower()
        if sphinx := _sphinx_field(lines[at]):
            words, text = sphinx
            end = _end_of_block(lines, at)
            if words[0] in _SPHINX_PARAMETERS:
                parameters[words[-1].lstrip("\\*")] = _join([text, *lines[at + 1 : end]])
        elif heading in _HEADINGS - _KEPT_HEADINGS and (rest is not None or _is_underlined(lines, at)):
            end = _end_of_block(lines, at) if rest else _end_of_section(lines, at)
            if heading in _PARAMETER_HEADINGS:
                underlined = _is_underlined(lines, at)
                # An entry on the heading's line counts as indented to where it stands.
                body = [rest.rjust(len(lines[at])) if rest else "", *lines[at + 1 + underlined : end]]
                parameters.update(_entries(body, numpy=underlined))
        else:
            end = at + 1
            summary.append(lines[at])
        at = end
    # A docstring may say nothing but "Returns: ...", which is better than no description.
    return "\n".join(summary if any(summary) or parameters else lines).strip(), parameters


def _dedent(docstring: str) -> list[str]:
    first, *rest = [line.rstrip() for line in docstring.expandtabs().split("\n")]
    margin = min((_indent(line) for line in rest if line), default=0)
    return [first.lstrip(), *(line[margin:] for line in rest)]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _split_at_colon(text: str) -> tuple[str, str | None]:
    """Around the first colon, of either width, that is outside brackets."""
    depth = 0
    for at, character in enumerate(text):
        if character in ":：" and depth == 0:
            return text[:at].strip(), text[at + 1 :].strip()
        depth += (character in "(（[") - (character in ")）]")
    return text, None


def _sphinx_field(line: str) -> tuple[list[str], str] | None:
    """`:param str city: text` as its words and its text."""
    if not line.lstrip().startswith(":"):
        return None
    field, text = _split_at_colon(line.lstrip()[1:])
    words = field.split()
    return (words, text) if text is not None and words and words[0] in _SPHINX_FIELDS else None


def _is_underlined(lines: list[str], at: int) -> bool:
    return bool(lines[at]) and at + 1 < len(lines) and lines[at + 1].strip().startswith("---")


def _end_of_block(lines: list[str], start: int) -> int:
    """Just past the lines that are indented beneath `start`."""
    later = range(start + 1, len(lines))
    return next((at for at in later if lines[at] and _indent(lines[at]) <= _indent(lines[start])), len(lines))


def _end_of_section(lines: list[str], start: int) -> int:
    later = range(start + 1, len(lines))
    if _is_underlined(lines, start):
        return next((at for at in later if _is_underlined(lines, at)), len(lines))
    end = _end_of_block(lines, start)
    if any(lines[start + 1 : end]):
        return end
    # The entries stand level with their heading, so only a gap or another heading ends them.
    for at in later:
        heading, rest = _split_at_colon(lines[at].strip())
        if not lines[at] or (heading.lower() in _HEADINGS and not rest):
            return at
    return len(lines)


def _entries(body: list[str], numpy: bool) -> dict[str, str]:
    """Reads `name (type): text`, or NumPy's `name : type`. Either may go on in further lines."""
    entries: dict[str, list[str]] = {}
    text: list[str] = []
    level = None
    for line in filter(None, body):
        head, rest = _split_at_colon(line.strip().lstrip("-*• "))
        if rest is None and " - " in head:
            head, rest = head.split(" - ", 1)
        names = [name.strip(" `*") for name in head.replace("（", "(").partition("(")[0].split(",")]
        is_entry = (numpy or rest is not None) and all(name.isidentifier() for name in names)
        if is_entry and (level is None or _indent(line) <= level):
            level = _indent(line)
            text = [] if numpy else [rest or ""]
            entries.update(dict.fromkeys(names, text))
        else:
            text.append(line)
    return {name: _join(lines) for name, lines in entries.items()}


def _join(lines: list[str]) -> str:
    return " ".join(line.strip() for line in lines if line.strip())
