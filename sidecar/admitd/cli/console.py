"""`admitd console`"""

import click

from admitd.admission.resolve import is_subject
from admitd.cli._admin import with_admin
from admitd.client.admin import Admin


@click.command()
@click.option(
    "--as",
    "actor",
    metavar="SUBJECT",
    default="",
    help="Who decides, such as user:NAME. Without it, the page asks.",
)
@click.option("--project", default="", help="Show only this project.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. By default, a free one."
)
@with_admin
def command(admin: Admin, actor: str, project: str, port: int) -> None:
    """Serve a web page with pending approvals, live decisions and the inventory.

    Prints the link that opens it. Whoever has that link can decide approvals.

    \b
    Example:
      admitd console --admin-socket admin.sock --as user:owner
    """
    if actor and not is_subject(actor):
        raise click.UsageError("--as must be user:ID, agent:ID or service:ID")
    from admitd.console.server import serve

    def tell(link: str) -> None:
        click.echo(link)
        click.echo("Open this link, and keep it to yourself. Ctrl-C stops the console.", err=True)

    serve(admin, actor, project, port, tell)
