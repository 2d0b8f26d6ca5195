import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from admitd.policy.documents import parse_json, parse_yaml
from admitd.policy.errors import CannotTell
from tests.support.rules import answer

MANIFESTS = """\
---
kind: Pod  # first
metadata: &meta {namespace: dev, labels: {version: 1.2.3, "a": 'no', cpu: 100m}}
spec: {replicas: 2, ratio: 0.5, paused: false, host: ~, port: !!str 80}
template: *meta
script: |
  ---
  a: b
--- # second
{"kind": "List", "items": [{"metadata": {"namespace": "prod"}}]}
---
"""


@pytest.mark.parametrize("text", [MANIFESTS, "\ufeff" + MANIFESTS.replace("\n", "\r\n")])
def test_yaml_is_a_list_of_documents(text):
    assert parse_yaml(text) == list(yaml.safe_load_all(MANIFESTS))[:2]


def test_keys_and_dates_stay_as_written():
    assert parse_yaml("on: 2030-01-31\n80: a") == [{"on": "2030-01-31", "80": "a"}]


@pytest.mark.parametrize(
    "text",
    [
        *("a: 1\na: 2", "a: 1\n'a': 2", "1: a\n'1': b", "a: &x {b: 1}\nc: {<<: *x}", "[a]: 1"),
        *("a: no", "a: 0644", "a: 1e3", "a: 1_000", "a: 1:30", "a: .inf", "a: 9007199254740993"),
        *("a: !!binary YQ==", "a: !x b", "!!set {a}", "%YAML 1.1\n---\na", "a\n--- b", "~: a"),
        *("a: b\u2028c: d", "a: b #\rc: d", "a: \0", 'a: "\\ud800"', "a: [", "a: *x", "&x [*x]"),
        *("a: &x 1\nb: &x 2", "!!str 1: a", "&x on: a", "&é a: b"),
        "[" * 66 + "]" * 66,
        "{a: " * 65 + "1" + "}" * 65,
        f"- &a {'x' * 400_000}\n" + "- *a\n" * 2,
        "[" * 100_000,
        "- a\n" * 30_000,
        "- &a0 [x]\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
        f"- &a {'x' * 500_000}\n" + "- *a\n" * 1000,
    ],
    ids=lambda text: repr(text[:24]),
)
def test_yaml_that_is_disputed_or_too_large_is_refused(text):
    with pytest.raises(CannotTell):
        parse_yaml(text)


@given(st.text("0123456789+-._:eExob", min_size=1, max_size=6))
def test_an_accepted_scalar_means_the_same_in_yaml_1_1(scalar):
    if documents := answer(parse_yaml, f"a: {scalar}"):
        assert documents == [yaml.safe_load(f"a: {scalar}")]


@pytest.mark.parametrize("text", ["", '{"a":1,"a":2}', "NaN", "9007199254740993", "[" * 99])
def test_json_that_is_disputed_is_refused(text):
    with pytest.raises(CannotTell):
        parse_json(text)


def test_json_may_be_any_value():
    assert [parse_json(text) for text in ('[1, {"a": 2.5}]', "null")] == [[1, {"a": 2.5}], None]
