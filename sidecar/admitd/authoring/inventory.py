"""Who can call what, and whether they need approval, as far as that is known without a call."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from msgspec import Struct

from admitd.admission.batch import decide
from admitd.contracts.errors import Denial
from admitd.contracts.reasons import Outcome
from admitd.contracts.types import SUBJECT_KINDS, Caller, Effect, Request, Risk
from admitd.policy.access import missing_permission
from admitd.policy.definitions import Limit, Project, Role, Rule
from admitd.registry.definitions import Definition, definition_text
from admitd.snapshot.payload import Payload, encode_payload
from admitd.snapshot.snapshot import Snapshot

Need = Literal["never", "sometimes", "always", "denied"]
_Then = Literal["deny", "ask", "allow"]


class Row(Struct, frozen=True):
    """One tool that one binding's role permits."""

    project: str
    subject: str
    """As it is bound, so it may be a glob."""
    role: str
    tool: str
    version: str
    effect: Effect
    risk: Risk
    approval: Need
    """Whether a call that is not denied needs approval; `denied` if every call is."""
    rules: tuple[str, ...]
    """The enforced rules that cover the tool."""
    limits: tuple[str, ...]


def inventory(snapshot: Snapshot) -> Iterator[Row]:
    """Yield rows by project, subject and tool. An archived project has none."""
    for name, project in sorted(snapshot.access.projects.items()):
        for subject in bound_subjects(project.bindings):
            yield from rows_of(snapshot, name, subject)


def bound_subjects(bindings: Iterable[str]) -> list[str]:
    """Split `*` by kind of subject, since agents need approval where others do not."""
    everyone = [f"{kind}*" for kind in SUBJECT_KINDS]
    return sorted({each for bound in bindings for each in (everyone if bound == "*" else [bound])})


def role_in(snapshot: Snapshot, project: str, subject: str) -> str:
    """Name the role of a subject, or of all that a glob covers. Empty if there is none."""
    try:
        return snapshot.access.role_name(project, subject)
    except Denial:
        return ""


def rows_of(snapshot: Snapshot, project: str, subject: str) -> Iterator[Row]:
    if not (role := role_in(snapshot, project, subject)):
        return
    settings = snapshot.access.projects[project]
    kinds = [kind for kind in SUBJECT_KINDS if subject.startswith((kind, "*"))]
    for tool in snapshot.registry.tools:
        outline = tool.outline
        if missing_permission(snapshot.access.roles[role], outline):
            continue
        covering = snapshot.rules.for_tool(outline)
        rules = [each.rule for each in covering.rules if not each.rule.shadow]
        limits = [each.limit for each in covering.limits]
        outcomes = {
            _outcome(_Probe(kind, outline.effect, outline.risk, *_flags(settings), thens, over))
            for kind in kinds
            for thens in _possible_matches(rules)
            for over in {False, *(limit.then == "ask" for limit in limits)}
        }
        yield Row(
            *(project, subject, role, tool.name, tool.version, outline.effect, outline.risk),
            _need(outcomes),
            tuple(rule.id for rule in rules),
            tuple(limit.id for limit in limits),
        )


def _flags(project: Project) -> tuple[Literal["default", "deny"], bool]:
    return project.unmatched, project.unattended


def _possible_matches(rules: list[Rule]) -> set[frozenset[_Then]]:
    """Any condition may hold or not. One more match at a time is enough, as the strictest wins."""
    certain = frozenset(rule.then for rule in rules if not rule.when)
    return {certain, *(certain | {rule.then} for rule in rules)}


def _need(outcomes: set[Outcome]) -> Need:
    if Outcome.APPROVAL_REQUIRED in outcomes:
        return "sometimes" if Outcome.READY in outcomes else "always"
    return "never" if Outcome.READY in outcomes else "denied"


class _Probe(Struct, frozen=True):
    """All that settles a permitted, valid call once it is known which rules match."""

    kind: str
    effect: Effect
    risk: Risk
    unmatched: Literal["default", "deny"]
    unattended: bool
    thens: frozenset[_Then]
    over_asking_limit: bool


@cache
def _outcome(probe: _Probe) -> Outcome:
    """Ask admission itself, on a registry of one tool, so that the two cannot disagree."""
    tool = Definition(
        name="probe", version="1.0.0", input_schema={}, effect=probe.effect, risk=probe.risk
    )
    limit = Limit(id="limit", per="session", window="1h", max=0, then="ask")
    project = Project({"*": "all"}, unmatched=probe.unmatched, unattended=probe.unattended)
    payload = Payload(
        name="probe",
        sequence=1,
        tools=(definition_text(tool),),
        roles={"all": Role("admin", ("*",))},
        projects={"probe": project},
        rules=tuple(Rule(id=then, then=then) for then in probe.thens),
        limits=(limit,) if probe.over_asking_limit else (),
    )
    request = Request(Caller("probe", f"{probe.kind}probe", "probe"), tool.name)
    return decide(Snapshot(encode_payload(payload)), request).decision.outcome
