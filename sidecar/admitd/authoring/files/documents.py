"""Reads YAML and JSON files into JSON values that know their lines.

YAML scalars follow the 1.2 core schema, so `no`, `on` and dates are text. So are all keys.
"""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from admitd.authoring.files import pasted
from admitd.authoring.files.mistakes import Mistake, Place, shown
from admitd.contracts import pointers
from admitd.contracts.errors import AdmitdError
from admitd.contracts.sizes import DEFAULT, MIB
from admitd.contracts.text import EncodingError, decode_text

MAX_LEVELS = 160
LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader

_NODE_BYTES = 8
_MERGE = object()
_NO_KEY = object()
_WORDS = {
    spelling: value
    for word, value in (("null", None), ("~", None), ("", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
    r"|(?P<endless>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
# YAML forbids most of these. The rest end a line for the parser, but not for a reviewer.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s\[\]{}",:]+')
_JSON_GAP = re.compile(r"[ \t\n]*")
_QUOTE_HINT = "put text that starts with ! * & @ ` or %, or that holds ': ', in single quotes"


class DocumentError(AdmitdError):
    def __init__(self, mistake: Mistake) -> None:
        super().__init__(str(mistake))
        self.mistake = mistake


@dataclass(frozen=True, slots=True)
class Document:
    """One document of a file. Parts of `value` may be shared through aliases: do not change it."""

    file: str
    value: Any
    first_line: int
    lines: dict[int, dict[str | int, int]]
    """For the id of each mapping and list, the line of each of its keys or elements."""

    def place(self, path: pointers.Path = ()) -> Place:
        """Return where `path` is written, or as much of it as exists."""
        value, line = self.value, self.first_line
        for step in path:
            lines = self.lines.get(id(value), {}) if isinstance(value, dict | list) else {}
            if step not in lines:
                break
            value, line = value[step], lines[step]
        return Place(self.file, line)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(DEFAULT.snapshot_bytes + 1)
        if len(data) <= DEFAULT.snapshot_bytes:
            return decode_text(data)
        line, cause = 0, f"the file is larger than {DEFAULT.snapshot_bytes // MIB} MiB"
    except OSError as error:
        line, cause = 0, error.strerror or str(error)
    except EncodingError as error:
        line, cause = error.line, str(error)
    raise DocumentError(Mistake(Place(str(path), line), cause))


def read_documents(path: Path, mistakes: list[Mistake] | None = None) -> list[Document]:
    """Return the documents of a file that are not empty. Raises DocumentError.

    Given `mistakes`, those that reading can get past, such as a repeated key, go there instead.
    """
    return parse_documents(read_text(path), str(path), mistakes)


def read_pasted(path: Path) -> list[Document]:
    """Like `read_documents`, for a file that may have been copied with a fence or comments."""
    text = read_text(path)
    inner = pasted.unfenced(text)
    # As YAML, a comment of JavaScript's would become part of a key.
    for candidate in (text, plain := pasted.plain_json(inner)):
        with suppress(json.JSONDecodeError):
            _check_json(candidate)
            return parse_documents(candidate, str(path))
    if path.suffix.lower() == ".json":
        return parse_documents(plain, str(path))
    # A description in YAML may hold a fence of its own, but only indented or in quotes.
    return parse_documents(inner if re.search(r"^(```|~~~)", text, re.M) else text, str(path))


def parse_documents(text: str, file: str, mistakes: list[Mistake] | None = None) -> list[Document]:
    builder = _Builder(file, mistakes, alias_bytes=min(MIB + 100 * len(text), 64 * MIB))
    try:
        _check_json(text)
    except json.JSONDecodeError as error:
        if file.lower().endswith(".json"):
            cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise builder.error(error.lineno, cause + pasted.json_hint(text)) from None
        _read_yaml(text, builder)
    else:
        _read_json(text, builder)
    return builder.documents


@dataclass(slots=True)
class _Open:
    """A mapping or list that is being read."""

    value: Any
    line: int
    anchor: str | None
    size_before: int
    lines: dict[str | int, int] = field(default_factory=dict)
    key: Any = _NO_KEY
    key_line: int = 0
    levels: int = 1
    merged: list[Any] = field(default_factory=list)


class _Builder:
    """Puts values together without recursion, and bounds their depth and size."""

    def __init__(self, file: str, mistakes: list[Mistake] | None, alias_bytes: int) -> None:
        self.documents: list[Document] = []
        self._file = file
        self._mistakes = mistakes
        self._alias_bytes = alias_bytes
        self._size = 0
        self._stack: list[_Open] = []
        self._lines: dict[int, dict[str | int, int]] = {}
        self._anchors: dict[str, tuple[Any, int, int]] = {}

    @property
    def at_key(self) -> bool:
        top = self._stack[-1] if self._stack else None
        return top is not None and top.key is _NO_KEY and type(top.value) is dict

    def error(self, line: int, cause: str) -> DocumentError:
        return DocumentError(Mistake(Place(self._file, line), cause))

    def report(self, line: int, cause: str) -> None:
        if self._mistakes is None:
            raise self.error(line, cause)
        self._mistakes.append(self.error(line, cause).mistake)

    def open(self, value: Any, line: int, anchor: str | None = None) -> None:
        self._check_levels(1, line)
        self._stack.append(_Open(value, line, anchor, self._size))
        self._size += _NODE_BYTES

    def close(self) -> None:
        done = self._stack.pop()
        for other in done.merged:
            for key in other.keys() - done.value.keys():
                done.value[key], done.lines[key] = other[key], self._lines[id(other)][key]
        self._lines[id(done.value)] = done.lines
        if done.anchor:
            self._anchors[done.anchor] = done.value, self._size - done.size_before, done.levels
        self._add(done.value, done.line, done.levels)

    def scalar(self, text: str, line: int, plain: bool, anchor: str | None = None) -> None:
        value: Any = text
        if plain:
            if self.at_key:
                value = _MERGE if text == "<<" and not anchor else text
            elif text in _WORDS:
                value = _WORDS[text]
            elif number := _NUMBER.fullmatch(text):
                value = self._number(number, line)
        self._size += _NODE_BYTES + len(text)
        if anchor:
            self._anchors[anchor] = value, _NODE_BYTES + len(text), 0
        self._add(value, line, 0)

    def alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            raise self.error(line, f"*{anchor} names no anchor that ends above it: {_QUOTE_HINT}")
        value, size, levels = self._anchors[anchor]
        self._size += size
        self._alias_bytes -= size
        if self._alias_bytes < 0:
            raise self.error(line, "aliases repeat too much of this file")
        self._check_levels(levels, line)
        self._add(value, line, levels)

    def _check_levels(self, more: int, line: int) -> None:
        if len(self._stack) + more > MAX_LEVELS:
            raise self.error(line, f"nested more than {MAX_LEVELS} levels deep")

    def _number(self, number: re.Match[str], line: int) -> float:
        text = number[0]
        if not number["endless"]:
            if number["based"] and len(text) < 256:
                return int(text, 0)
            if not number["based"] and math.isfinite(value := float(text)):
                return int(text) if number["whole"] and len(text) < 400 else value
        self.report(line, f"{shown(text)} is not a finite number: quote it if it is text")
        return 0

    def _add(self, value: Any, line: int, levels: int) -> None:
        if not self._stack:
            if value is not None:
                self.documents.append(Document(self._file, value, line, self._lines))
            return
        top = self._stack[-1]
        if levels >= top.levels:
            top.levels = levels + 1
        if type(top.value) is list:
            top.lines[len(top.value)] = line
            top.value.append(value)
        elif top.key is _NO_KEY:
            if type(value) is not str and value is not _MERGE:
                raise self.error(line, "a key must be text: quote text that starts with { or [")
            top.key, top.key_line = value, line
        else:
            self._set(top, value)

    def _set(self, top: _Open, value: Any) -> None:
        key, top.key = top.key, _NO_KEY
        if key is _MERGE:
            others = value if isinstance(value, list) else [value]
            if not all(isinstance(other, dict) for other in others):
                raise self.error(top.key_line, "<< takes a mapping or a list of mappings")
            top.merged += others
        elif key in top.value:
            self.report(top.key_line, f"the key {shown(key)} is also on line {top.lines[key]}")
        else:
            top.value[key], top.lines[key] = value, top.key_line


def _read_yaml(text: str, builder: _Builder) -> None:
    if found := _UNWRITABLE.search(text):
        code = ord(found[0])
        cause = f'the invisible character U+{code:04X}: remove it, or write "\\u{code:04x}"'
        raise builder.error(text.count("\n", 0, found.start()) + 1, cause)
    lines = cache(lambda: text.split("\n"))  # only if needed: they take three times the text
    try:
        event: Any
        for event in yaml.parse(text, LOADER):
            kind, line = type(event), event.start_mark.line + 1
            if tag := getattr(event, "tag", None):
                # YAML would drop the `!` of an unquoted `! condition`, and so invert a rule.
                if tag != "tag:yaml.org,2002:str" or kind is not yaml.ScalarEvent:
                    raise builder.error(line, f"YAML reads {shown(tag)} as a tag: {_QUOTE_HINT}")
                builder.scalar(event.value, line, False, event.anchor)
            elif kind is yaml.ScalarEvent:
                if not event.style and not event.value.isascii():
                    _check_spaces(event, lines, builder)
                builder.scalar(event.value, line, not event.style, event.anchor)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                builder.open({} if kind is yaml.MappingStartEvent else [], line, event.anchor)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                builder.close()
            elif kind is yaml.AliasEvent:
                builder.alias(event.anchor, line)
    except yaml.MarkedYAMLError as error:
        raise builder.error(*_explain(error, lines())) from None


def _check_spaces(event: Any, lines: Callable[[], list[str]], builder: _Builder) -> None:
    """With a no-break space after its colon, a key and its value are read as one text."""
    mark = event.start_mark
    cause = pasted.odd_space(event.value + (":" if builder.at_key else ""))
    if cause and (builder.at_key or not lines()[mark.line][: mark.column].strip(" -")):
        raise builder.error(mark.line + 1, cause)


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    # The parser may notice only some lines further on.
    for number in range(line, 0, -1):
        if odd := pasted.odd_space(lines[number - 1]):
            return number, f"not valid YAML: {odd}"
        if number < line - 1 and lines[number - 1][:1].isalpha():
            break
    cause = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        cause += f" {error.context} from line {error.context_mark.line + 1}"
    if re.match(r" *\t", lines[line - 1]):
        cause += ": indent with spaces, not tabs"
    elif any("\xa0" in text for text in lines[max(0, line - 2) : line]):
        cause += ": this line or the one above has a no-break space (U+00A0)"
    elif any(text.startswith(("```", "~~~")) for text in lines[:line]):
        cause += ": remove the Markdown fence"
    elif any(text.lstrip().startswith(("//", "/*")) for text in lines[:line]):
        cause += ": a comment in YAML starts with #"
    elif re.search(r"[:\[,-]\s*[!*&@`%]|: .*: ", lines[line - 1]):
        cause += f": {_QUOTE_HINT}"
    return line, cause


def _check_json(text: str) -> None:
    """Raise JSONDecodeError unless the text is JSON values, one after another."""

    def refuse(word: str) -> None:
        raise json.JSONDecodeError(f"{word} is not a number", text, text.find(word, at))

    decoder = json.JSONDecoder(parse_int=len, parse_constant=refuse, object_pairs_hook=len)
    at = 0
    try:
        while (gap := _JSON_GAP.match(text, at)) and (at := gap.end()) < len(text):
            if text[at] not in "{[":
                raise json.JSONDecodeError("Expecting an object or an array", text, at)
            _, at = decoder.raw_decode(text, at)
    except RecursionError:
        return  # The builder gives up sooner, and knows the line.


def _read_json(text: str, builder: _Builder) -> None:
    line = 1
    for found in _JSON_TOKEN.finditer(text):
        token = found[0]
        if token == "\n":
            line += 1
        elif token[0] == '"':
            builder.scalar(json.loads(token) if "\\" in token else token[1:-1], line, False)
        elif token in "{[":
            builder.open({} if token == "{" else [], line)
        elif token in "}]":
            builder.close()
        else:
            builder.scalar(token, line, True)
