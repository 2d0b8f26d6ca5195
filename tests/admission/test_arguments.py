"""What was checked is what runs."""

import json

import pytest

from admitd.admission.arguments import mask
from tests.support.decisions import World, rule, tool

NUMBER = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 5}}}


def of_size(size):
    return '{"a":"' + "x" * (size - 8) + '"}'


@pytest.mark.parametrize("field", ["arguments", "facts"])
@pytest.mark.parametrize(("strict", "most"), [(False, 2**20), (True, 2**16)])
def test_sizes(field, strict, most):
    world = World(strict=strict)
    assert world.verdict(**{field: of_size(most)}) == "READY"
    assert world.verdict(**{field: of_size(most + 1)}) == "TOO_LARGE"


@pytest.mark.parametrize("field", ["arguments", "facts"])
def test_depth(field):
    assert World().verdict(**{field: '{"a":' * 64 + "1" + "}" * 64}) == "READY"
    assert World().verdict(**{field: '{"a":' * 65 + "1" + "}" * 65}) == "TOO_LARGE"


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ('{"n": 1}', "READY"),
        ('{"n": 2}', "RULE"),
        ("", "SCHEMA_VIOLATION"),
        ('{"n": 6}', "SCHEMA_VIOLATION"),
        ('{"n": 1, "m": 1}', "SCHEMA_VIOLATION"),
        ('{"n": 2, "n": 1}', "INVALID_JSON"),
        ("[]", "INVALID_JSON"),
    ],
)
def test_facts(facts, expected):
    needy = tool(facts_schema=NUMBER | {"required": ["n"]})
    assert World(needy, rules=[rule("deny", "facts.n != 1")]).verdict(facts=facts) == expected


def test_a_violation_says_where_and_quotes_no_value():
    decision = World(tool(input_schema=NUMBER)).admit({"n": 4711})
    assert [(each.pointer, each.keyword) for each in decision.violations] == [("/n", "maximum")]
    assert decision.message.endswith("at /n: must be at most 5")
    assert "4711" not in decision.message


def test_a_schema_that_cannot_be_used_denies():
    assert World(tool(input_schema={"$ref": "#/nowhere"})).verdict() == "SCHEMA_VIOLATION"


def test_closing_can_be_turned_off():
    assert World(tool(input_schema=NUMBER)).verdict({"m": 1}) == "SCHEMA_VIOLATION"
    assert World(tool(input_schema=NUMBER, closed=False)).verdict({"m": 1}) == "READY"


def test_mended_arguments_are_judged_hashed_and_returned():
    assert World(tool(input_schema=NUMBER)).verdict({"n": "1"}) == "SCHEMA_VIOLATION"
    world = World(tool(input_schema=NUMBER, repair=True), rules=[rule("deny", "args.n == 2")])
    mended, plain = world.admit({"n": "1"}), world.admit({"n": 1})
    assert (mended.arguments, mended.action_digest) == (b'{"n":1}', plain.action_digest)
    assert ([each.pointer for each in mended.repairs], plain.repairs) == (["/n"], ())
    assert world.verdict({"n": "2"}) == "RULE"
    assert world.verdict({"n": "6"}) == "SCHEMA_VIOLATION"


def test_a_mend_cannot_pass_the_limit_on_depth():
    schema = {"type": "object", "properties": {"a": {"type": "array"}}}
    world = World(tool(input_schema=schema, repair=True))
    assert world.verdict({"a": "[" * 63 + "]" * 63}) == "READY"
    assert world.verdict({"a": "[" * 64 + "]" * 64}) in ("TOO_LARGE", "SCHEMA_VIOLATION")


def test_forced_nulls_are_dropped_only_for_the_format_that_forces_them():
    world = World(tool(input_schema=NUMBER))
    assert world.admit({"n": None}, format="openai-strict").arguments == b"{}"
    assert world.verdict({"n": None}, format="openai") == "SCHEMA_VIOLATION"


def test_the_action_digest_covers_the_action_and_not_its_spelling():
    world = World(tool(aliases=["alias"]), tool("u"))
    digest = world.admit('{"a":1,"b":2}').action_digest
    same = [{"tool": "alias"}, {"session": "z"}, {"facts": " {}"}, {"call_id": "c"}]
    for fields in same:
        assert world.admit('{"b": 2.0, "\\u0061": 1}', **fields).action_digest == digest
    others = [{"project": "other"}, {"subject": "agent:b"}, {"on_behalf_of": "x"}, {"cwd": "x"}]
    others += [{"tool": "u"}, {"facts": '{"a":1}'}, {"facts": '{"a":2}'}]
    digests = {world.admit('{"a":1,"b":2}', **fields).action_digest for fields in others}
    assert len(digests | {digest, world.admit('{"a":1}').action_digest}) == len(others) + 2


@pytest.mark.parametrize(
    ("selectors", "shown", "places"),
    [
        (["key"], {"key": "[masked]"}, ["/key"]),
        (["a/b"], {"a/b": "[masked]"}, ["/a~1b"]),
        (["/list/*/pin"], {"list": [{"pin": "[masked]"}, 2]}, ["/list/0/pin"]),
        (["/list/1"], {"list": [{"pin": 1}, "[masked]"]}, ["/list/1"]),
        (["list", "/list/0/pin"], {"list": "[masked]"}, ["/list"]),
        (["absent", "/key/deeper"], {}, []),
    ],
)
def test_masking(selectors, shown, places):
    value = {"a/b": None, "key": "k", "list": [{"pin": 1}, 2]}
    text, masked = mask(json.dumps(value).encode(), tuple(selectors))
    assert (json.loads(text), list(masked)) == (value | shown, places)


def test_rules_and_the_runtime_get_the_value_that_is_masked():
    world = World(tool(sensitive=["key"]), rules=[rule("deny", 'args.key == "bad"')])
    assert world.verdict({"key": "bad"}) == "RULE"
    assert world.admit({"key": "good"}).arguments == b'{"key":"good"}'
