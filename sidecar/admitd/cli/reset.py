"""`admitd reset`"""

import click

from admitd.cli._admin import acting, with_sidecar
from admitd.cli._output import echo
from admitd.client.admin import Admin
from admitd.v1 import admin_pb2 as pb


@click.group()
def command() -> None:
    """Make a sidecar forget a wrong sequence or a wrong time. Both are audited.

    \b
    Example:
      admitd reset sequence --as user:owner --reason "Signed 99999999999999 by mistake"
    """


@command.command()
@acting
@with_sidecar
def sequence(admin: Admin, actor: str, reason: str) -> None:
    """Take the next different snapshot, even if it is older than the one in use.

    \b
    Example:
      admitd reset sequence --as user:owner --admin-socket admin.sock
    """
    request = pb.ResetSequenceRequest(actor=actor, reason=reason)
    fence = admin.call(admin.stub.ResetSequence, request).fence
    echo(f"Reset. Serving {f'sequence {fence.sequence}' if fence.digest else 'nothing'}.")


@command.command()
@acting
@with_sidecar
def clock(admin: Admin, actor: str, reason: str) -> None:
    """Follow the host's clock again, after it was wrongly ahead and has been put right.

    \b
    Example:
      admitd reset clock --as user:owner --admin-socket admin.sock
    """
    admin.call(admin.stub.ResetClock, pb.ResetClockRequest(actor=actor, reason=reason))
    echo("Reset. The sidecar follows the host's clock.")
