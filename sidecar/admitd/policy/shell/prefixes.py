"""`commands_all` and `commands_any`: the commands of a line against lists of prefixes."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from admitd.policy.errors import BadExpression, CannotTell
from admitd.policy.shell.script import (
    Command,
    Script,
    Word,
    could_be,
    could_start,
    is_many,
    program_name,
)

_UNKNOWN_WORD = "a word of the shell line is only known when it runs"
# Any other option may take the next word as its value.
_WITHOUT_VALUE = frozenset(("--no-pager", "--version", "--help", "--verbose", "--quiet"))
_WITH_VALUE = {
    "git": ("-C", "-c", "--git-dir", "--work-tree"),
    "kubectl": ("-n", "--namespace", "--context", "--kubeconfig"),
}


class Prefix(NamedTuple):
    words: list[str]
    exact: bool


Prefixes = dict[str | None, list[Prefix]]
"""By program name."""


def compile_prefixes(texts: Sequence[str]) -> Prefixes:
    prefixes: Prefixes = {}
    for text in texts:
        exact = text.rstrip().endswith(" $")
        lexer = shlex.shlex(text.rstrip()[:-1] if exact else text, posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = list(lexer)
        except ValueError:
            raise BadExpression("a command prefix has an unclosed quote") from None
        if not words or not words[0]:
            raise BadExpression("a command prefix is empty")
        if {"|", "||", "&&", "&", ">", ">>", "<"}.intersection(text.split()) or "=" in words[0]:
            raise BadExpression("a prefix is one command's first words, with no operator or A=b")
        if "*" in words[0] or text.rstrip().endswith((" *", ":*")):
            raise BadExpression("a prefix has no wildcard: any further words already fit")
        prefixes.setdefault(program_name(words[0]), []).append(Prefix(words, exact))
    return prefixes


def commands_all(script: Script, prefixes: Prefixes) -> bool:
    if script.effects:
        return False
    doubt = script.doubt
    for command in script.commands:
        allowed = _allowed(command, prefixes)
        if allowed is None:
            doubt = doubt or _UNKNOWN_WORD
        elif not allowed:
            return False
    if doubt:
        raise CannotTell(doubt)
    return True


def commands_any(script: Script, prefixes: Prefixes) -> bool:
    doubt = script.doubt
    for command in script.commands + script.launched:
        for prefix in prefixes.get(program_name(command.words[0]), ()):
            found = _reaches(command.words, prefix)
            if found:
                return True
            if found is None:
                doubt = doubt or _UNKNOWN_WORD
    if doubt:
        raise CannotTell(doubt)
    return False


def _allowed(command: Command, prefixes: Prefixes) -> bool | None:
    """None is "cannot tell", here and below."""
    name = program_name(command.words[0])
    result: bool | None = False if name is not None else None
    for prefix in prefixes.get(name, ()):
        if starts := _starts(command.words, prefix):
            return True
        if starts is None:
            result = None
    if command.outer:
        # The prefix `timeout 5 make` names the wrapped command too.
        for prefix in prefixes.get(program_name(command.outer[0]), ()):
            if len(prefix.words) > command.offset and _starts(command.outer, prefix):
                return True
    return result


def _starts(words: list[Word], prefix: Prefix) -> bool | None:
    size = len(prefix.words)
    if words[:size] == prefix.words:
        return _ends(words[size:]) if prefix.exact else True
    for word, wanted in zip(words, prefix.words, strict=False):
        if word != wanted:
            return None if is_many(word) or could_be(word, wanted) else False
    return False


def _ends(rest: list[Word]) -> bool | None:
    if not rest:
        return True
    return None if all(map(is_many, rest)) else False


def _is_operand(word: Word) -> bool:
    return isinstance(word, str) and not word.startswith(("-", "+"))


def _reaches(words: list[Word], prefix: Prefix) -> bool | None:
    """Match the prefix's words in order, past any options before and between them."""
    wanted = prefix.words
    if len(words) > 1 and len(wanted) > 1 and _is_operand(words[1]) and words[1] != wanted[1]:
        return False
    valued = _WITH_VALUE.get(wanted[0], ()) if len(wanted) > 1 else ()
    start = 1
    while start + 1 < len(words) and words[start] in valued and words[start] not in wanted:
        if is_many(words[start + 1]):
            break
        start += 2
    result: bool | None = False
    # Each reading: words matched, whether an option's value may come next, whether it is certain.
    readings = {(1, False, True)}
    for i in range(start, len(words) + 1):
        word = words[i] if i < len(words) else None
        following = set()
        for matched, value_next, certain in readings:
            if matched == len(wanted):
                ends = _ends(words[i:]) if prefix.exact else True
                if ends and certain:
                    return True
                if ends is not False:
                    result = None
            elif isinstance(word, str):
                if word == wanted[matched]:
                    following.add((matched + 1, False, certain))
                if not _is_operand(word):
                    takes_value = "=" not in word and word not in _WITHOUT_VALUE
                    following.add((matched, takes_value, certain))
                elif value_next:
                    following.add((matched, False, certain))
            elif word is not None:
                if could_be(word, wanted[matched]) or (word.many and could_start(word, "-")):
                    if word.many:
                        result = None
                    following.add((matched + 1, False, False))
                if value_next:
                    following.add((matched, False, certain))
                if word.many or could_start(word, "-"):
                    following.add((matched, True, False))
        if not following:
            break
        readings = following
    return result
