import datetime
from types import MappingProxyType

import pytest

from admitd import InvalidArguments, input_digest, real_path
from admitd.client.arguments import object_text

CIRCULAR = {}
CIRCULAR["self"] = CIRCULAR


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "{}"),
        ("{ broken", "{ broken"),
        ('{"é":1}'.encode(), '{"é":1}'),
        ({"id": 2**63 + 1}, '{"id":9223372036854775809}'),
        (MappingProxyType({"a": (1, MappingProxyType({"b": None}))}), '{"a":[1,{"b":null}]}'),
    ],
)
def test_what_is_sent(value, text):
    assert object_text(value) == text


@pytest.mark.parametrize(
    "value",
    [
        {"n": float("nan")},
        {"n": [float("inf")]},
        {1: "a", "1": "b"},
        {"t": "\ud83d"},
        {"\ud83d": 1},
        {"b": b"bytes"},
        {"s": {1}},
        {"d": datetime.date.min},
        CIRCULAR,
        [],
        '{"t":"\ud83d"}',
        b'{"t":"\xff"}',
    ],
    ids=ascii,
)
def test_what_is_not_plain_json_is_refused(value):
    with pytest.raises(InvalidArguments):
        object_text(value)


def test_an_id_that_would_be_rounded_has_no_digest():
    with pytest.raises(InvalidArguments, match="string"):
        input_digest({"id": 2**53 + 1})


def test_real_path_follows_links_to_what_does_not_exist_yet(tmp_path):
    (tmp_path / "outside/deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to("outside/deep")
    (tmp_path / "dangling").symlink_to("outside/new")
    assert real_path("link/a/b", tmp_path) == str(tmp_path / "outside/deep/a/b")
    assert real_path("link/../a", tmp_path) == str(tmp_path / "outside/a")
    assert real_path("none/../link/a", tmp_path) == str(tmp_path / "outside/deep/a")
    assert real_path(tmp_path / "dangling") == str(tmp_path / "outside/new")


def test_real_path_refuses_a_loop(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="symbolic links"):
        real_path("loop/a", tmp_path)
