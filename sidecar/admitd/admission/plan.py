"""The first half of a decision: all that the snapshot and the request settle by themselves.

Policy comes before input, so the arguments of a caller without permission are never parsed.
"""

from collections.abc import Hashable
from typing import NamedTuple

from msgspec import Struct

from admitd.admission import keys
from admitd.admission.arguments import Arguments, check_facts, conform, mask
from admitd.admission.decision import Decision, Lookup, RuleResult
from admitd.admission.limits import Charge, charges_of
from admitd.admission.resolve import identify, invalid, is_small, permitting_role
from admitd.admission.stored import History
from admitd.contracts.canonical import canonical
from admitd.contracts.digests import EMPTY_DIGEST, action_digest, digest
from admitd.contracts.errors import Denial
from admitd.contracts.pointers import MASK
from admitd.contracts.reasons import Reason
from admitd.contracts.sizes import DEFAULT
from admitd.contracts.strict_json import parse_object
from admitd.contracts.types import Caller, Fence, JsonObject, Request
from admitd.policy.access import needs_approval_by_default
from admitd.policy.definitions import Project
from admitd.policy.rule_set import ToolRules
from admitd.policy.rules import CompiledRule, Scope
from admitd.registry.registry import Tool
from admitd.registry.schema.validator import SchemaError
from admitd.snapshot.snapshot import Snapshot

_KEPT_USES = 512
_FORMATS = ("", "mcp", "openai", "openai-strict", "anthropic", "gemini")

Judged = dict[CompiledRule, tuple[RuleResult, object]]
"""A rule's result, and what its `each` found."""


class _Use(NamedTuple):
    """A caller's use of a tool, whatever the arguments. These are the first fields of an Action."""

    caller: Caller
    tool: Tool
    project: Project
    role: str
    rules: ToolRules
    may_ask: bool
    meets_exclusive: bool
    session_key: str
    parent_key: str


class Action(Struct, gc=False):
    """A permitted, valid call, and the keys of the stored state that bears on it."""

    caller: Caller
    tool: Tool
    project: Project
    role: str
    """The caller's role that permits the tool."""
    rules: ToolRules
    may_ask: bool
    meets_exclusive: bool
    """The caller may use a tool that must run alone in its session."""
    session_key: str
    parent_key: str

    arguments: JsonObject
    facts: JsonObject
    facts_digest: str
    shown: bytes
    """The arguments as people and logs may see them."""
    shown_facts: bytes
    binding: str
    """The action digest; keyed, if anything is masked."""
    masked: tuple[str, ...] = ()
    masked_facts: tuple[str, ...] = ()
    call_key: str = ""
    approval_key: str = ""
    """Empty if nothing could ask for approval."""
    charges: tuple[Charge, ...] = ()

    @property
    def suspension_keys(self) -> tuple[str, ...]:
        caller = self.caller
        return keys.suspension_keys(
            caller.project, self.tool.name, caller.subject, caller.session, caller.on_behalf_of
        )

    @property
    def is_sensitive(self) -> bool:
        return bool(self.masked or self.masked_facts)

    def quote(self, text: str) -> str:
        """Return what a rule made of this call, unless it may give a masked value away."""
        if not self.is_sensitive:
            return text
        spelt = canonical(text)[1:-1]
        return text if spelt in self.shown or spelt in self.shown_facts else MASK


class Plan(Struct, gc=False):
    """Without an action, the decision is already a denial."""

    request: Request
    caller: Caller
    decision: Decision
    secret: bytes = b""
    tool: Tool | None = None
    sent: bytes = b""
    """The canonical arguments before any mend. Empty if they were not parsed."""
    facts: bytes = b""
    action: Action | None = None
    history: History = History()
    """What the rules saw of the session. `settle` fills it in."""
    lookups: tuple[Lookup, ...] = ()
    """What they found in its memory, likewise."""
    judged: Judged | None = None
    """The rules that were evaluated ahead of `settle`."""
    recorded: tuple[Lookup, ...] | None = None
    """For replay: the answers to use in place of the session's memory."""
    unrecorded: bool = False
    """A rule looked up something that is not among those."""


def plan(snapshot: Snapshot, request: Request, decision_id: str, secret: bytes = b"") -> Plan:
    planned = Plan(
        request, request.caller, Decision(decision_id, snapshot.fence, request.dry_run), secret
    )
    try:
        planned.action = _steps(snapshot, planned, secret)
    except Denial as denial:
        planned.decision.deny(denial.reason, denial.message)
        planned.decision.violations = denial.violations
    except SchemaError as error:
        planned.decision.deny(Reason.SCHEMA_VIOLATION, f"The tool's schema is unusable: {error}")
    return planned


def _steps(snapshot: Snapshot, planned: Plan, secret: bytes) -> Action:
    request, decision, max_bytes = planned.request, planned.decision, snapshot.sizes.argument_bytes
    if request.expected_fence is not None:
        _check_fence(request.expected_fence, snapshot.fence)

    asked = request.caller, request.pin, request.tool, request.version, request.format
    use: _Use = snapshot.permitted.get(asked) or _permit(snapshot, planned, asked)
    caller = planned.caller = use.caller
    _check_request(request)
    tool = planned.tool = use.tool
    decision.tool, decision.version = tool.name, tool.version
    decision.definition_digest = tool.digest

    big_integers = request.big_integers and tool.outline.big_integers
    sent = Arguments(*parse_object(request.arguments, max_bytes, big_integers=big_integers))
    planned.sent = sent.text
    facts: JsonObject = {}
    if request.facts:
        facts, planned.facts = parse_object(request.facts, max_bytes, "facts")
    arguments = conform(tool, sent, request.format, max_bytes, big_integers)
    if tool.facts_validator:
        check_facts(tool, facts)

    facts_digest = digest(planned.facts) if facts else EMPTY_DIGEST
    decision.arguments, decision.repairs = arguments.text, arguments.repairs
    decision.input_digest = digest(arguments.text)
    decision.action_digest = action_digest(
        caller, tool.name, tool.version, tool.digest, decision.input_digest, facts_digest
    )

    action = Action(
        *use,
        arguments.value,
        facts,
        facts_digest,
        arguments.text,
        planned.facts,
        decision.action_digest,
    )
    if sensitive := tool.outline.sensitive:
        action.shown, action.masked = mask(arguments.text, sensitive)
        action.shown_facts, action.masked_facts = mask(planned.facts, sensitive if facts else ())
        if action.is_sensitive:
            action.binding = keys.keyed(secret, action.binding)
    action.call_key = keys.call_key(use.session_key, request.call_id)
    if use.may_ask:
        action.approval_key = keys.approval_key(use.session_key, action.binding)
    if limits := use.rules.limits:
        scope = Scope(tool.outline, caller, arguments.value, facts, use.role)
        action.charges = charges_of(limits, scope, secret, sensitive=action.is_sensitive)
    return action


def _permit(snapshot: Snapshot, planned: Plan, asked: Hashable) -> _Use:
    """Check the caller, the tool and the permission. Only a new snapshot changes them."""
    request, decision = planned.request, planned.decision
    caller = planned.caller = identify(request.caller, request.pin)
    _check_request(request)
    roles = snapshot.access.roles_of(caller)
    tool = planned.tool = snapshot.registry.find(
        request.tool, request.version, bool(request.format)
    )
    decision.tool, decision.version = tool.name, tool.version
    role = permitting_role(snapshot.access, roles, caller, tool)

    rules = snapshot.rules.for_tool(tool.outline)
    use = _Use(
        caller,
        tool,
        snapshot.access.project(caller.project) or Project(),
        role,
        rules,
        rules.may_ask or needs_approval_by_default(caller.subject, tool.outline),
        any(map(snapshot.has_exclusive_tool, roles)),
        keys.session_key(caller.project, caller.subject, caller.session),
        _parent_key(caller) if caller.parent_session else "",
    )
    if is_small(caller):
        if len(snapshot.permitted) >= _KEPT_USES:
            snapshot.permitted.clear()
        snapshot.permitted[asked] = use
    return use


def _check_fence(expected: Fence, current: Fence) -> None:
    if expected.sequence not in (0, current.sequence) or expected.digest not in (
        "",
        current.digest,
    ):
        raise Denial(Reason.SNAPSHOT_CONFLICT, "The tools have changed. List them again.")


def _check_request(request: Request) -> None:
    most = DEFAULT.name_chars
    if (
        len(request.call_id) > most
        or len(request.parent_decision_id) > most
        or len(request.receipt_audience) > most
    ):
        raise invalid(
            f"call_id, parent_decision_id and receipt_audience take {most} characters at most."
        )
    if request.format not in _FORMATS:
        raise invalid("The provider format is unknown.")


def _parent_key(caller: Caller) -> str:
    subject = caller.parent_subject or caller.subject
    return keys.session_key(caller.project, subject, caller.parent_session)
