"""Writes YAML for people to review. Nothing in it is invisible, and YAML 1.1 reads it the same."""

import json
import re
import textwrap
from typing import Any

from admitd.contracts.display import visible

_WIDTH = 100
_MAX_KEY_CHARS = 500
_PLAIN = re.compile(r"(?:[^\W\d]|[$/])(?:[^:#]|:(?=[^ ])|(?<! )#)*(?<! )|\d+\.\d+\.\d+")
_RESERVED = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))


def pair(key: str, value: Any, indent: int) -> str:
    """Return `key: value`, whose first line is to start at column `indent`."""
    name = _scalar(key)
    if len(name) > _MAX_KEY_CHARS:
        name = f"? {name}\n{' ' * indent}"
    return f"{name}:{after_colon(value, indent, room=_WIDTH - indent - len(name) - 2)}"


def item(value: Any, indent: int) -> str:
    """Return `- value`, whose dash is to stand at column `indent`."""
    return "- " + (_short(value, _WIDTH - indent - 2) or _block(value, indent + 2))


def after_colon(value: Any, indent: int, room: int) -> str:
    if short := _short(value, room):
        return f" {short}"
    block = _block(value, indent + 2)
    return f" {block}" if isinstance(value, str) else f"\n{' ' * (indent + 2)}{block}"


def flow(value: Any) -> str:
    """Return the value on one line, fit to stand inside brackets."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, str) and re.search(r"[\[\]{},:?]", value):
        return _quoted(value)
    return _scalar(value)


def _short(value: Any, room: int) -> str | None:
    """Return the value on one line, if it reads well there."""
    if isinstance(value, str):
        text = _scalar(value)
        return text if (len(text) <= room and "\n" not in value) or not _fits_block(value) else None
    if not isinstance(value, dict | list) or not value:
        return flow(value)
    children = value.values() if isinstance(value, dict) else value
    if any(isinstance(child, dict | list) for child in children):
        return None
    text = flow(value)
    return text if len(text) <= room and (isinstance(value, list) or len(value) == 1) else None


def _block(value: Any, indent: int) -> str:
    new_line = "\n" + " " * indent
    if isinstance(value, dict):
        return new_line.join(pair(key, child, indent) for key, child in value.items())
    if isinstance(value, list):
        return new_line.join(item(child, indent) for child in value)
    if "\n" in value:
        header, lines = "|" if value.endswith("\n") else "|-", value.removesuffix("\n").split("\n")
    else:
        width = max(40, _WIDTH - indent)
        lines = textwrap.wrap(value, width, break_long_words=False, break_on_hyphens=False)
        header, lines = ">-", lines if " ".join(lines) == value else [value]
    if lines[0][:1] in ("", " "):
        header += "2"
    return header + "".join(new_line + line if line else "\n" for line in lines)


def _fits_block(text: str) -> bool:
    """Tell whether a block shows all of the text, and would survive an editor's tidying."""
    loose_ends = " \n" in text or text.endswith((" ", "\n\n")) or not text.strip()
    return not loose_ends and visible(text, keep="\n") == text and ("\n" in text or text[0] != " ")


def _scalar(value: Any) -> str:
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    if not isinstance(value, str):
        return json.dumps(value)
    plain = _PLAIN.fullmatch(value) and value.lower() not in _RESERVED and visible(value) == value
    return value if plain else _quoted(value)


def _quoted(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        char = found[0]
        return f"\\U{ord(char):08x}" if char > "\uffff" and visible(char) != char else visible(char)

    return re.sub(r"[^ -~]", escape, json.dumps(text, ensure_ascii=False))
