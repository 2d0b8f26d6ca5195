"""What the audit log keeps of a decision."""

import msgspec
import pytest

from admitd.admission import keys
from admitd.admission.batch import decide
from admitd.admission.record import parse_record, record_of
from admitd.contracts.types import Fence, Pin
from tests.support.decisions import SECRET, World, rule, tool

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}, "key": {"type": "string"}}}


def text_of(world):
    return msgspec.json.encode(record_of(world.plan, SECRET)).decode()


def recorded(world, *arguments, **fields):
    world.admit(*arguments, **fields)
    return parse_record(text_of(world))


@pytest.mark.parametrize("arguments", [{"n": 1}, {"n": "1"}, {"n": 2}, {"n": "x"}])
def test_a_record_decides_the_same_again(arguments):
    mended = tool(input_schema=SCHEMA, repair=True, aliases=["alias"])
    world = World(mended, rules=[rule("deny", "args.n == facts.bad")])
    record = recorded(world, arguments, "alias", facts='{"bad": 2}', call_id="c", cwd="/srv")
    again = decide(world.snapshot, record.request(), decision_id=record.id)
    assert again.decision == world.plan.decision


@pytest.mark.parametrize(
    "fields",
    [
        {"arguments": {"key": "canary"}},
        {"arguments": {"key": "canary", "n": "1"}},
        {"arguments": {"key": "canary", "n": None}, "format": "openai-strict"},
        {"arguments": {"key": ["canary"]}},
        {"arguments": {"Key": "canary"}},
        {"arguments": {"canary": 1}},
        {"arguments": '{"key": "canary'},
        {"arguments": {"key": "canary"}, "facts": "["},
        {"arguments": {"key": "canary"}, "tool": "misspelt"},
        {"arguments": {"key": "canary"}, "deny": ("t",)},
    ],
)
def test_no_record_holds_a_secret_or_a_digest_to_guess_it_from(fields):
    world = World(tool(input_schema=SCHEMA, sensitive=["key"], repair=True))
    decision = world.admit(**fields)
    for secret in filter(None, ("canary", decision.input_digest, decision.action_digest)):
        assert secret not in text_of(world)


def test_a_keyed_digest_depends_on_the_secret_and_the_value():
    world = World(tool(sensitive=["key"]))
    one, same, other = (recorded(world, {"key": key}) for key in "aab")
    assert one.action_digest == same.action_digest != other.action_digest
    assert other.input_digest == keys.keyed(SECRET, world.plan.decision.input_digest)
    assert other.action_digest == keys.keyed(SECRET, world.plan.decision.action_digest)
    assert keys.keyed(SECRET, "a") != keys.keyed(b"another", "a")


@pytest.mark.parametrize("fields", [{}, {"expected_fence": Fence(9)}])
def test_a_pinned_record_names_the_pin_whatever_the_request_claimed(fields):
    claim = {"project": "other", "subject": "user:owner"}
    record = recorded(World(), pin=Pin("demo", "agent:a"), **claim, **fields)
    assert (record.outcome, record.pinned) == ("DENIED", True)
    assert (record.caller.project, record.caller.subject) == ("demo", "agent:a")
    assert not recorded(World(), **claim, **fields).pinned


@pytest.mark.parametrize(
    "field", ["project", "cwd", "max_level", "tool", "version", "call_id", "parent_decision_id"]
)
def test_a_refused_request_cannot_flood_the_log(field):
    world = World()
    world.admit(**{field: "x" * 100_000})
    assert len(text_of(world)) < 2000


def test_the_keys_of_stored_state_never_change():
    session = keys.session_key("p", "agent:a", "s")
    assert [
        session,
        keys.call_key(session, "c"),
        keys.approval_key(session, "b"),
        keys.budget_key(b"k", "id", ("p",), "v"),
        keys.suspension_key(tool="t"),
    ] == [
        "103024442200fce81259689fe2255dbc",
        '103024442200fce81259689fe2255dbc"c"',
        "bcf40901ada55c90a3a9fbdc22f83394",
        "6ac0d9cbfcc21740ce1e0b34670236c9",
        "b9f6c4af3ef178b618f6572a6794308f",
    ]


def test_hold_judges_a_call_again_from_a_record_with_all_of_it():
    """A caller whose filters were lost, or another version, could turn a denial into a lease."""
    rules = [rule("allow", "true"), rule("ask", "false", shadow=True), rule("deny", "false")]
    world = World(tool(labels=["web"]), rules=rules)
    world.admit()
    sent = {"version": "1.0.0", "call_id": "c", "dry_run": True, "parent_decision_id": "p"}
    record = recorded(world, "{}", deny=tuple(map(str, range(99))), format="mcp", **sent)
    assert record.request() == world.plan.request
    assert (record.fence, record.history.labels) == (world.snapshot.fence, ("web",))
    assert record.definition_digest == world.plan.decision.definition_digest
    assert [each.id for each in record.rules] == ["allow", "ask"]
    denied = recorded(world, tool="unknown")
    assert (denied.reason, denied.message) == ("UNKNOWN_TOOL", world.plan.decision.message)
