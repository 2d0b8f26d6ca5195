"""`admitd suspend`"""

import click

from admitd.cli._admin import acting, describe_target, targeting, with_admin
from admitd.cli._output import echo
from admitd.client.admin import Admin
from admitd.v1 import admin_pb2 as pb


@click.command()
@targeting
@acting
@with_admin
def command(admin: Admin, target: pb.Target, actor: str, reason: str) -> None:
    """Stop a tool, a subject or a session at once, until `resume`. `status` lists what is stopped.

    \b
    Examples:
      admitd suspend --tool refund --as user:owner --reason "Double charges"
      admitd suspend --project demo --subject agent:coder --session 7f3a
    """
    request = pb.SuspendRequest(actor=actor, target=target, reason=reason)
    suspension = admin.call(admin.stub.Suspend, request).suspension
    echo(f"Suspended {describe_target(suspension.target)}.")
