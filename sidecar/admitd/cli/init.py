"""admitd init"""

import shlex
from pathlib import Path

import click

from admitd.authoring.starters import write_starter


@click.command("init")
@click.argument("folder", default="registry", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a small working registry to FOLDER (default: registry).

    It never overwrites a file.

    \b
    Example:
      admitd init registry
    """
    for path in write_starter("basic", folder):
        click.echo(f"Wrote {path}")
    name = shlex.quote(str(folder))
    click.echo(f"\nTry it:   admitd serve --dev {name} --socket admitd.sock")
    click.echo("Sign it:  admitd keygen release")
    click.echo(f"          admitd build {name} --key release.key -o snapshot.json")
