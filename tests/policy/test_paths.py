import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from admitd.policy.errors import BadExpression
from admitd.policy.paths import compile_globs, normalise, path_matches, path_within
from tests.support.rules import answer


@given(st.lists(st.sampled_from(["/", "//", ".", "..", "a", "b.", " "])).map("".join))
def test_normalise_agrees_with_posixpath(path):
    expected = posixpath.normpath(posixpath.join("/w/d", path))
    assert normalise(path, "/w/d/") == "/" + expected.lstrip("/")


@pytest.mark.parametrize(
    ("path", "root", "cwd", "expected"),
    [
        ("/a/b", "/a/", "", True),
        ("//a", "/a", "", True),
        ("/ab", "/a", "", False),
        ("/a/b", "/a/X", "", False),
        ("/a/../b", "/a", "", False),
        ("/../../a", "/", "", True),
        ("src/x", "src", "/a", True),
        ("../x", ".", "/a", False),
        ("/a/~", "/a", "", True),
        ("x", "/a", "", None),
        ("x", "/a", "a", None),
        ("/a", "", "/a", None),
        ("~x", "/a", "/a", None),
        ("/a/\0/..", "/a", "", None),
        ("file:///etc/x", "/a", "/a", None),
        ("C:\\x", "/a", "/a", None),
        ("/a" * 300, "/a", "", None),
        ("/a/" + "x" * 5000, "/a", "", None),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_path_within(path, root, cwd, expected):
    assert answer(path_within, path, root, cwd) is expected


@pytest.mark.parametrize(
    ("path", "glob", "expected"),
    [
        ("/.env", "**/.env", True),
        ("/a/.b/.k.pem", "**/*.pem", True),
        ("/a/x\n.pem", "**/*.pem", True),
        ("/a/k.pem\n", "**/*.pem", False),
        ("/a/.env/.", "**/.env", True),
        ("/a/b/c", "/a/*", False),
        ("/a", "/a/**", True),
        ("/a/b/c/d", "/a/**/c/?", True),
        ("/a/b", "/a/b/**/b", False),
        ("src/a.py", "./src/./*", True),
        ("/a/b", "/a/[!b]", False),
        ("/a/c", "/a/[^b]", True),
        ("src/a.py", "src/*.py", True),
        ("/w1/src/a.py", "src/*.py", False),
        ("/a" * 250, "/**/a" * 100 + "/b", False),
        ("/" + "a" * 4000, "/" + "*a" * 200 + "b", False),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_path_matches(path, glob, expected):
    assert path_matches(path, compile_globs([glob]), "/w[1]") is expected


def test_a_relative_glob_needs_a_cwd_unless_another_fits():
    globs = compile_globs(["a", "/b"])
    assert answer(path_matches, "/a", globs, "") is None
    assert answer(path_matches, "/b", globs, "") is True


@pytest.mark.parametrize("glob", ["", "~/a", "!a", "../a", "a\0", "*.{a,b}", "a**", "a" * 513])
def test_a_glob_that_would_not_match_what_it_seems_to_is_refused(glob):
    with pytest.raises(BadExpression):
        compile_globs([glob])
