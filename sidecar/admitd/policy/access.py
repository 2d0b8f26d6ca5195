"""Who may use which tool: bindings, roles, and the caller's own filters."""

from collections.abc import Mapping

from admitd.contracts.errors import AdmitdError, Denial
from admitd.contracts.globs import matches, matches_any
from admitd.contracts.reasons import Reason
from admitd.contracts.types import LEVEL_RANK, Caller
from admitd.policy.definitions import Project, Role
from admitd.registry.definitions import Definition


class AccessError(AdmitdError):
    """The roles and projects do not fit together."""


class Access:
    def __init__(self, roles: Mapping[str, Role], projects: Mapping[str, Project]) -> None:
        self.roles = roles
        self.projects = projects
        self._globs: dict[str, list[str]] = {}
        for name, project in projects.items():
            if unknown := set(project.bindings.values()) - roles.keys():
                raise AccessError(f"project {name} binds the unknown role {min(unknown)}")
            # Of several globs the most specific wins, so the order in a file never matters.
            self._globs[name] = sorted(
                (subject for subject in project.bindings if "*" in subject),
                key=lambda glob: (glob.count("*") - len(glob), glob),
            )

    def role_name(self, project_name: str, subject: str) -> str:
        project = self.projects.get(project_name)
        if project is None:
            raise Denial(Reason.UNKNOWN_PROJECT, f"There is no project named {project_name!r}.")
        if project.archived:
            raise Denial(Reason.PROJECT_ARCHIVED, f"The project {project_name!r} is archived.")
        if role := project.bindings.get(subject):
            return role
        for glob in self._globs[project_name]:
            if matches(glob, subject):
                return project.bindings[glob]
        raise Denial(Reason.SUBJECT_UNBOUND, f"{subject!r} has no role in {project_name!r}.")

    def role_of(self, project: str, subject: str) -> Role:
        return self.roles[self.role_name(project, subject)]

    def is_approver(self, project: str, subject: str, tool_name: str) -> bool:
        try:
            return may_approve(self.role_of(project, subject), tool_name)
        except Denial:
            return False


def missing_permission(role: Role, definition: Definition) -> str | None:
    """Name the first thing that the role lacks to call the tool."""
    for permission in (f"tool.call:{definition.name}", *definition.permissions):
        if not matches_any(role.permissions, permission):
            return f"the permission {permission}"
    if LEVEL_RANK[role.level] < LEVEL_RANK[definition.required_level]:
        return f"the level {definition.required_level}"
    return None


def may_approve(role: Role, tool_name: str) -> bool:
    return matches_any(role.permissions, f"approve:{tool_name}")


def passes_filters(caller: Caller, definition: Definition) -> bool:
    if caller.agent_type not in ("", "general"):
        for_all_types = not definition.agent_types and definition.effect == "read"
        if not for_all_types and caller.agent_type not in definition.agent_types:
            return False
    if caller.max_level and LEVEL_RANK[caller.max_level] < LEVEL_RANK[definition.required_level]:
        return False
    if caller.allow and not matches_any(caller.allow, definition.name):
        return False
    return not caller.deny or not any(
        matches_any(caller.deny, name) for name in (definition.name, *definition.aliases)
    )


def needs_approval_by_default(subject: str, definition: Definition) -> bool:
    """Tell what happens to a call that no rule matches."""
    return subject.startswith("agent:") and (
        definition.effect != "read" or definition.risk in ("high", "critical")
    )
