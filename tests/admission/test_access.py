"""Who is calling, and which tools they may use."""

import pytest

from admitd.admission.resolve import identify, resolve
from admitd.contracts.errors import Denial
from admitd.contracts.types import Caller, Fence, Pin
from tests.support.decisions import ROLES, World, tool, usable_tools

PIN = Pin("demo", "agent:a")
LEVELS = ["read", "write", "danger", "admin"]


def with_role(*tools, **role):
    return World(*tools, roles={"r": role}, project={"bindings": {"user:a": "r"}})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"project": ""}, "INVALID_REQUEST"),
        ({"session": ""}, "INVALID_REQUEST"),
        ({"subject": ""}, "INVALID_REQUEST"),
        ({"subject": "agent:"}, "INVALID_REQUEST"),
        ({"subject": "Agent:a"}, "INVALID_REQUEST"),
        ({"subject": " agent:a"}, "INVALID_REQUEST"),
        ({"max_level": "root"}, "INVALID_REQUEST"),
        ({"format": "unknown"}, "INVALID_REQUEST"),
        ({"project": "Demo"}, "UNKNOWN_PROJECT"),
        ({"subject": "user:b"}, "SUBJECT_UNBOUND"),
        ({"subject": "user:*"}, "SUBJECT_UNBOUND"),
        ({"subject": "user:b", "on_behalf_of": "user:owner"}, "SUBJECT_UNBOUND"),
        ({"tool": ""}, "UNKNOWN_TOOL"),
        ({"tool": "*"}, "UNKNOWN_TOOL"),
        ({"version": "1"}, "UNKNOWN_TOOL"),
        ({"version": "1.0.0"}, "READY"),
        ({"allow": ("t",) * 1000, "deny": ("x",) * 24}, "READY"),
        ({"allow": ("t",) * 1000, "deny": ("x",) * 25}, "INVALID_REQUEST"),
        ({"deny": ("x", "x" * 256)}, "READY"),
        ({"deny": ("x", "x" * 257)}, "INVALID_REQUEST"),
        ({"cwd": "/" * 4096}, "READY"),
        ({"cwd": "/" * 4097}, "INVALID_REQUEST"),
    ],
    ids=lambda each: str(each)[:50],
)
def test_the_request(fields, expected):
    assert World().verdict(**fields) == expected


@pytest.mark.parametrize(
    "field",
    [
        *("project", "subject", "session", "on_behalf_of", "agent_type", "parent_session"),
        *("parent_subject", "call_id", "parent_decision_id", "receipt_audience"),
    ],
)
def test_a_name_ends_at_256_characters(field):
    assert World().verdict(**{field: "agent:".ljust(256, "x")}) != "INVALID_REQUEST"
    assert World().verdict(**{field: "agent:".ljust(257, "x")}) == "INVALID_REQUEST"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "READY"),
        ({"project": "", "subject": ""}, "READY"),
        ({"parent_subject": "agent:a"}, "READY"),
        ({"project": "other"}, "INVALID_REQUEST"),
        ({"subject": "user:owner"}, "INVALID_REQUEST"),
        ({"parent_subject": "agent:b"}, "INVALID_REQUEST"),
        ({"session": ""}, "INVALID_REQUEST"),
    ],
)
def test_a_pinned_socket(fields, expected):
    assert World().verdict(pin=PIN, **fields) == expected


def test_a_pin_gives_the_identity_that_is_judged_and_hashed():
    world = World(tool(effect="write"))
    pinned = world.admit(project="", subject="", pin=PIN)
    assert pinned.outcome == "APPROVAL_REQUIRED"
    assert pinned.action_digest == world.admit().action_digest


def test_a_session_is_needed_unless_the_request_says_otherwise():
    assert identify(Caller(), PIN, in_session=False) == Caller("demo", "agent:a")
    with pytest.raises(Denial, match="session"):
        identify(Caller(), PIN)


def test_the_expected_fence():
    world = World(sequence=7)
    digest = world.snapshot.fence.digest
    for fence in (Fence(), Fence(7), Fence(0, digest), Fence(7, digest)):
        assert world.verdict(expected_fence=fence) == "READY"
    for fence in (Fence(1), Fence(8), Fence(0, "x"), Fence(7, "x"), Fence(6, digest)):
        assert world.verdict(expected_fence=fence) == "SNAPSHOT_CONFLICT"


def test_the_first_denial_ends_the_decision():
    schema = {"type": "object", "required": ["n"]}
    people = {"bindings": {"agent:a": "worker", "user:owner": "owner"}}
    world = World(
        tool(level="admin", input_schema=schema),
        tool(version="2.0.0"),
        projects={"demo": people, "old": people | {"archived": True}},
    )
    call = {"expected_fence": Fence(9), "session": "", "project": "no", "subject": "user:b"}
    call |= {"tool": "no", "deny": ("t",), "arguments": "[" * 2**21}
    for reason, mend in [
        ("SNAPSHOT_CONFLICT", {"expected_fence": None}),
        ("INVALID_REQUEST", {"session": "s"}),
        ("UNKNOWN_PROJECT", {"project": "old"}),
        ("PROJECT_ARCHIVED", {"project": "demo"}),
        ("SUBJECT_UNBOUND", {"subject": "agent:a"}),
        ("UNKNOWN_TOOL", {"tool": "t"}),
        ("AMBIGUOUS_VERSION", {"version": "1.0.0"}),
        ("PERMISSION_MISSING", {"subject": "user:owner"}),
        ("FILTERED", {"deny": ()}),
        ("TOO_LARGE", {"arguments": "["}),
        ("INVALID_JSON", {"arguments": {}}),
        ("SCHEMA_VIOLATION", {"arguments": {"n": 1}}),
        ("READY", {}),
    ]:
        assert world.verdict(**call) == reason
        call |= mend


def test_the_exact_binding_wins_and_then_the_most_specific_glob():
    bindings = {"*": "owner", "agent:*": "worker", "agent:o*": "owner", "agent:one": "worker"}
    access = World(project={"bindings": bindings}).snapshot.access
    subjects = ("user:x", "agent:x", "agent:other", "agent:one")
    assert [access.role_name("demo", each) for each in subjects] == ["owner", "worker"] * 2


@pytest.mark.parametrize(
    ("permissions", "expected"),
    [
        (["tool.call:t", "fs.read", "net"], "READY"),
        (["tool.call:*", "fs.*", "net"], "READY"),
        (["*"], "READY"),
        ([], "PERMISSION_MISSING"),
        (["fs.read", "net"], "PERMISSION_MISSING"),
        (["tool.call:t", "fs.read"], "PERMISSION_MISSING"),
        (["tool.call:t", "net"], "PERMISSION_MISSING"),
        (["tool.call:t", "fs", "net"], "PERMISSION_MISSING"),
        (["tool.call:alias", "fs.read", "net"], "PERMISSION_MISSING"),
        (["approve:t", "fs.read", "net"], "PERMISSION_MISSING"),
    ],
)
@pytest.mark.parametrize("name", ["t", "alias"])
def test_every_permission_is_needed(permissions, expected, name):
    needy = tool(permissions=["fs.read", "net"], aliases=["alias"])
    assert with_role(needy, permissions=permissions).verdict("", name, subject="user:a") == expected


@pytest.mark.parametrize("has", LEVELS)
@pytest.mark.parametrize(
    ("fields", "needs"),
    [
        ({}, "read"),
        ({"effect": "write"}, "write"),
        ({"effect": "execute"}, "danger"),
        ({"effect": "external"}, "danger"),
        ({"level": "admin"}, "admin"),
        ({"effect": "execute", "level": "read"}, "read"),
    ],
)
def test_levels(fields, needs, has):
    enough = LEVELS.index(has) >= LEVELS.index(needs)
    world = with_role(tool(**fields), level=has, permissions=["*"])
    by_role = world.verdict(subject="user:a", max_level="admin")
    assert by_role == ("READY" if enough else "PERMISSION_MISSING")
    by_filter = World(tool(**fields)).verdict(subject="user:owner", max_level=has)
    assert by_filter == ("READY" if enough else "FILTERED")


@pytest.mark.parametrize(
    ("filters", "usable"),
    [
        ({}, "look plan run save"),
        ({"agent_type": "general"}, "look plan run save"),
        ({"agent_type": "explore"}, "look"),
        ({"agent_type": "planner"}, "look plan"),
        ({"agent_type": "tester"}, "look run"),
        ({"allow": ("l*", "save")}, "look save"),
        ({"allow": ("see",)}, ""),
        ({"deny": ("see", "r*")}, "plan save"),
        ({"allow": ("*",), "deny": ("plan",)}, "look run save"),
        ({"allow": ("run", "save"), "agent_type": "tester"}, "run"),
        ({"max_level": "write"}, "look plan save"),
    ],
)
def test_filters_narrow_admit_resolve_and_lists_alike(filters, usable):
    world = World(
        tool("look", aliases=["see"]),
        tool("plan", agent_types=["planner"]),
        tool("run", effect="execute", agent_types=["tester"]),
        tool("save", effect="write"),
        tool("wipe", level="admin"),
    )
    caller = Caller("demo", "user:a", **filters)
    assert [each.name for each in usable_tools(world.snapshot, caller)] == usable.split()
    for name in ("look", "plan", "run", "save"):
        found = world.verdict(tool=name, subject="user:a", **filters)
        assert found == ("READY" if name in usable else "FILTERED")
        if name in usable:
            assert resolve(world.snapshot, caller, name, "", False).name == name
        else:
            with pytest.raises(Denial, match="not among"):
                resolve(world.snapshot, caller, name, "", False)


def test_each_version_is_judged_by_its_own_definition():
    world = World(tool(), tool(version="2.0.0", level="admin"), defaults={"t": "2.0.0"})
    assert world.verdict() == "PERMISSION_MISSING"
    assert world.verdict(version="1.0.0") == "READY"


def test_an_exported_name_counts_only_with_its_format():
    world = World(tool("doc.get"))
    assert world.verdict(tool="doc_get_fb6aeda56c") == "UNKNOWN_TOOL"
    assert world.admit(tool="doc_get_fb6aeda56c", format="openai").tool == "doc.get"


def test_who_may_approve():
    roles = {"r": {"permissions": ["approve:pay*", "tool.call:*"]}}
    people = {"bindings": {"user:a": "r"}}
    projects = {"demo": people, "old": people | {"archived": True}}
    is_approver = World(roles=roles, projects=projects).snapshot.access.is_approver
    assert is_approver("demo", "user:a", "pay_out")
    assert not is_approver("demo", "user:a", "wipe")
    assert not is_approver("demo", "user:b", "pay")
    assert not is_approver("old", "user:a", "pay")
    assert not is_approver("none", "user:a", "pay")


def test_the_glob_with_the_most_other_characters_wins_however_many_stars_a_rival_has():
    bindings = {"agent:ab*": "none", "agent:***a***": "worker"}
    world = World(roles=ROLES | {"none": {}}, project={"bindings": bindings})
    assert world.verdict(subject="agent:abc") == "PERMISSION_MISSING"


def test_resolve_judges_the_version_that_is_named():
    world = World(tool(), tool(version="2.0.0", level="admin"), defaults={"t": "1.0.0"})
    with pytest.raises(Denial, match="level admin"):
        resolve(world.snapshot, Caller("demo", "agent:a"), "t", "2.0.0", False)
