"""What the commands that talk to the admin socket share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from admitd.client.admin import Admin
from admitd.v1.admin_pb2 import Target

Command = Callable[..., None]


def with_admin(command: Command) -> Command:
    """Add the options that find a sidecar, and pass the connection as `admin`."""

    @click.option(
        "--admin-socket",
        metavar="PATH",
        required=True,
        envvar="ADMITD_ADMIN_SOCKET",
        show_envvar=True,
    )
    @functools.wraps(command)
    def connected(admin_socket: str, **options: Any) -> None:
        with Admin(admin_socket) as admin:
            command(admin=admin, **options)

    return connected


def acting(command: Command) -> Command:
    """Add `--as` and `--reason`."""
    text = "Who is acting, such as user:NAME. A pinned socket knows."
    command = click.option("--reason", default="", help="Why, for the audit log.")(command)
    return click.option("--as", "actor", metavar="SUBJECT", default="", help=text)(command)


def targeting(command: Command) -> Command:
    """Add the options that name what is suspended, and pass them as `target`."""

    @click.option("--tool", default="", help="A name or alias; all its versions.")
    @click.option("--subject", default="")
    @click.option("--session", default="", help="With --project and --subject.")
    @click.option("--project", default="", help="By default, all projects.")
    @functools.wraps(command)
    def targeted(tool: str, subject: str, session: str, project: str, **options: Any) -> None:
        target = Target(project=project, tool=tool, subject=subject, session=session)
        command(target=target, **options)

    return targeted


def describe_target(target: Target) -> str:
    what = f"session {target.session} of {target.subject}" if target.session else target.subject
    return f"{what or f'tool {target.tool}'} in {target.project or 'all projects'}"
