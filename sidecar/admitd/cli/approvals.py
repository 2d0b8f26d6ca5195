"""`admitd approvals`"""

import json
import time

import click

from admitd.cli._admin import acting, with_admin
from admitd.cli._output import echo, echo_fields, echo_json, echo_table, json_option
from admitd.client.admin import Admin, approval_fields
from admitd.client.errors import ClientError
from admitd.contracts.canonical import canonical
from admitd.contracts.pointers import pointer
from admitd.v1 import admin_pb2 as pb
from admitd.v1.admission_pb2 import Approval

_POLL_SECONDS = 0.5
_project_option = click.option("--project", default="", help="Only this project's.")


@click.group()
def command() -> None:
    """See and decide the calls that wait for a person.

    \b
    Example:
      admitd approvals list --admin-socket admin.sock
    """


@command.command("list")
@_project_option
@click.option("--all", "all_states", is_flag=True, help="Also those that are no longer pending.")
@json_option
@with_admin
def list_(admin: Admin, project: str, all_states: bool, as_json: bool) -> None:
    """List pending approvals, oldest first. Read one with `show` before you decide it.

    \b
    Example:
      admitd approvals list --project demo
    """
    found = map(approval_fields, admin.approvals(project, all_states=all_states))
    if as_json:
        for fields in found:
            echo_json(fields)
        return
    columns = ("id", "state", "project", "subject", "tool", "risk", "expires")
    echo_table([name.upper() for name in columns], ([f[name] for name in columns] for f in found))


@command.command()
@click.argument("approval_id", metavar="ID")
@json_option
@with_admin
def show(admin: Admin, approval_id: str, as_json: bool) -> None:
    """Show exactly what will run.

    \b
    Example:
      admitd approvals show 01a2abd98164f91df00b70b684e56c79
    """
    request = pb.GetApprovalRequest(approval_id=approval_id)
    _print(admin.call(admin.stub.GetApproval, request).approval, as_json)


@command.command()
@click.argument("approval_id", metavar="ID")
@acting
@json_option
@with_admin
def approve(admin: Admin, approval_id: str, actor: str, reason: str, as_json: bool) -> None:
    """Let a call run, once.

    \b
    Example:
      admitd approvals approve 01a2abd98164f91df00b70b684e56c79 --as user:owner
    """
    request = pb.DecideApprovalRequest(
        actor=actor, approval_id=approval_id, approve=True, reason=reason
    )
    _print(admin.call(admin.stub.DecideApproval, request).approval, as_json)


@command.command()
@click.argument("approval_id", metavar="ID")
@acting
@json_option
@with_admin
def reject(admin: Admin, approval_id: str, actor: str, reason: str, as_json: bool) -> None:
    """Refuse a call. The model is told the reason.

    \b
    Example:
      admitd approvals reject 01a2abd98164f91df00b70b684e56c79 --as user:owner \\
        --reason "Use staging."
    """
    request = pb.DecideApprovalRequest(actor=actor, approval_id=approval_id, reason=reason)
    _print(admin.call(admin.stub.DecideApproval, request).approval, as_json)


@command.command()
@_project_option
@json_option
@with_admin
def watch(admin: Admin, project: str, as_json: bool) -> None:
    """Show each pending approval as it comes, until interrupted. Outlasts a sidecar's restart.

    \b
    Example:
      admitd approvals watch --json
    """
    shown: set[str] = set()
    pending, connected = list(admin.approvals(project)), True
    while True:
        for approval in pending:
            if approval.id not in shown:
                _print(approval, as_json, end="\n")
        shown = {approval.id for approval in pending}
        time.sleep(_POLL_SECONDS)
        try:
            pending, connected = list(admin.approvals(project)), True
        except ClientError as error:
            if not error.unavailable:
                raise
            if connected:
                click.echo(f"Waiting: {error}", err=True)
            connected = False


def _print(approval: Approval, as_json: bool, end: str = "") -> None:
    fields = approval_fields(approval)
    if as_json:
        echo_json(fields)
        return
    identity = "pinned by its socket" if approval.pinned else "as the runtime claims"
    decider = "the runtime's own user" if approval.confirmed_by_host else approval.approver
    echo_fields(
        {
            "Approval": f"{approval.id} ({fields['state']})",
            "Tool": f"{approval.tool} {approval.version} ({approval.effect}, {approval.risk} risk)",
            "Caller": f"{fields['subject']} in {fields['project']}, {identity}",
            "For": fields["on_behalf_of"],
            "Session": fields["session"],
            "Folder": fields["cwd"],
            "Why": approval.message,
            "Expires": fields["expires"],
            "Decided": decider and f"by {decider} at {fields['decided']}",
            "Reason": approval.reason,
            "Facts": "" if approval.facts_json == "{}" else approval.facts_json,
        }
    )
    # One JSON line for each argument: no value can fake the line of another, and none is cut.
    arguments = json.loads(approval.arguments_json)
    echo("Arguments" if arguments else "No arguments")
    for name, value in arguments.items():
        place = pointer([name])
        masked = ", ".join(each for each in approval.masked if f"{each}/".startswith(f"{place}/"))
        note = f"  (masked: {masked})" if masked else ""
        echo(f"  {canonical(name).decode()}: {canonical(value).decode()}{note}")
    click.echo(end, nl=False)
