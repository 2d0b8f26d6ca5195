"""`admitd resume`"""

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
    """Lift a suspension. Name it just as it was suspended.

    \b
    Example:
      admitd resume --tool refund --as user:owner
    """
    admin.call(admin.stub.Resume, pb.ResumeRequest(actor=actor, target=target, reason=reason))
    echo(f"Resumed {describe_target(target)}.")
