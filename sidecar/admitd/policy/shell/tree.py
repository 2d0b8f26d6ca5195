"""Runs tree-sitter's bash grammar within bounds."""

import re
import threading

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from admitd.policy.errors import CannotTell

_LANGUAGE = Language(tree_sitter_bash.language())
_CHUNK = 256
_HEREDOC = re.compile(
    rb"""(?<!<)<<(?P<dash>-?)[ \t]*+(?P<quote>['"\\]?)(?P<name>[\w.-]{1,64}+)(?:(?P=quote))?"""
)
_DELIMITER = re.compile(
    rb"""(?<!<)(?=<<(?!<)-?\s*+('(?:\\.|[^'\n])*|"(?:\\.|[^"\n])*|(?:\\.|\S)*))""", re.S
)
_MAX_HEREDOCS = 64
_MAX_ROUNDS = 120
"""Each is a hundred steps of the parser."""
_NO_PARSE = "the shell line does not parse"


class _Parsers(threading.local):
    def __init__(self) -> None:
        self.parser = Parser(_LANGUAGE)


_parsers = _Parsers()


def parse(text: str) -> Node:
    """Return the tree, whose offsets are those of `text`: other letters are parsed as `?`."""
    source = text.encode("ascii", "replace")
    if b"<<" in source:
        source = _blank_heredocs(source)
        _check_delimiters(source)
    root = _parse_long(source) if len(source) > _CHUNK else _parsers.parser.parse(source).root_node
    if root.has_error:
        raise CannotTell(_NO_PARSE)
    return root


def _blank_heredocs(source: bytes) -> bytes:
    """Show the grammar `<file` for each here-document that holds no `$(`.

    It fails on `<<E 2>&1 | x` and much else around them. This only guesses where they are: the
    reader finds them in the real text, and refuses a tree that does not fit.
    """
    blanked, position = bytearray(source), 0
    for _ in range(_MAX_HEREDOCS):
        found = _HEREDOC.search(blanked, position)
        if not found:
            break
        position = found.end()
        start = blanked.find(b"\n", position) + 1
        # Earlier bodies are blank by now, so the search goes on past them.
        ends = [blanked.find(b"\n" + found["name"] + b"\n", start - 1)]
        if found["dash"]:
            ends.append(blanked.find(b"\t" + found["name"] + b"\n", start))
        end = min((end for end in ends if end >= 0), default=-1)
        if end >= 0 and (found["quote"] or b"$(" not in blanked[start:end]):
            end += 1 + len(found["name"])
            blanked[start:end] = b" " * (end - start)
            blanked[found.start() : position] = b"<".ljust(len(found[0]), b"f")
    return bytes(blanked)


def _check_delimiters(source: bytes) -> None:
    """The grammar's scanner keeps open delimiters in 1 KiB, and overruns it when nearly full."""
    room = 800
    for found in _DELIMITER.finditer(source):
        room -= len(found[1]) + 8
        if room < 0:
            raise CannotTell("the shell line has too many here-documents")


def _parse_long(source: bytes) -> Node:
    """Count the work: recovery from errors, long pipelines and the scanner are all quadratic."""
    reads = 64 + 16 * len(source) // _CHUNK
    rounds = _MAX_ROUNDS

    def read(offset: int, _point: object) -> bytes:
        nonlocal reads
        reads -= 1
        return source[offset : offset + _CHUNK] if reads > 0 else b""

    def halt(_offset: int, has_error: bool) -> bool:
        nonlocal rounds
        rounds -= 1
        return has_error or rounds <= 0

    try:
        root = _parsers.parser.parse(read, progress_callback=halt).root_node
    except ValueError:
        _parsers.parser.reset()
        root = None
    if reads <= 0 or rounds <= 0:
        raise CannotTell("the shell line is too complex")
    if root is None:
        raise CannotTell(_NO_PARSE)
    return root
