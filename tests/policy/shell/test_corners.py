from pathlib import Path

import pytest
import yaml

from admitd.policy.errors import BadExpression
from admitd.policy.shell.prefixes import compile_prefixes
from tests.support.shell import judge_line as judge

CORNERS = yaml.safe_load(Path(__file__).with_name("corners.yaml").read_bytes())
# Generous, so that a line is refused for its corner and not for its first word.
PROGRAMS = """ls cat echo printf test declare export read mapfile set shopt source hash jobs wait
    trap eval command sh bash env sudo timeout xargs find uv npx"""
ALLOWED = [*PROGRAMS.split(), "git status", "make test $"]
DENIED = ["curl", "git push", "git remote add", "npm publish $"]


@pytest.mark.parametrize("line", CORNERS["denied_or_unclear"])
def test_a_hidden_command_is_never_ruled_out(line):
    allowed, denied = judge(line, ALLOWED, DENIED)
    assert denied is not False
    # What a runner such as `uv run` starts is part of the runner's own command.
    assert allowed is not True or line.startswith(("uv ", "npx "))


@pytest.mark.parametrize("line", CORNERS["not_allowed"])
def test_not_allowed(line):
    assert judge(line, ALLOWED, DENIED)[0] is not True


@pytest.mark.parametrize("line", CORNERS["allowed"])
def test_allowed(line):
    assert judge(line, ALLOWED, DENIED) == (True, False)


@pytest.mark.parametrize(
    "prefix",
    [
        *(f"a {operator} b" for operator in ("|", "||", "&&", "&", ">", ">>", "<")),
        *("", "''", "a 'b", "A=1 b", "a*", "a *", "a * ", "a:* ", "a b:*"),
    ],
)
def test_a_prefix_that_would_match_nothing_is_refused(prefix):
    with pytest.raises(BadExpression):
        compile_prefixes([prefix])


def test_a_prefix_is_read_as_shell_words():
    assert judge("a 'b c' #d", [" a 'b c' $ "], ['a "b c"']) == (True, True)
    assert judge("a 'b c' d", ["a 'b c' $ "], ["a #b"]) == (False, False)
    assert judge("a X", ["a Xb"], ["a X"]) == (False, True)
