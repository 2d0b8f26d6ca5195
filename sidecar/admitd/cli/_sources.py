"""The arguments that name a registry for an offline command."""

from pathlib import Path

import click

sources_argument = click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=Path
)
trust_option = click.option(
    "--trust", multiple=True, type=Path, metavar="PUB", help="A key to verify a snapshot with."
)
