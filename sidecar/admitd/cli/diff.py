"""admitd diff"""

from pathlib import Path

import click
import msgspec

from admitd.authoring.build import is_snapshot
from admitd.authoring.diff.changes import access_changes, entry_changes
from admitd.authoring.diff.report import report
from admitd.authoring.load import load_snapshot
from admitd.cli._output import echo, echo_json, json_option
from admitd.cli._sources import trust_option


@click.command("diff")
@click.argument("old", type=Path)
@click.argument("new", type=Path)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything differs.")
@click.option(
    "--require-new-versions",
    is_flag=True,
    help="Exit with 1 if a tool changed under the same version.",
)
@trust_option
@json_option
def command(
    old: Path,
    new: Path,
    markdown: bool,
    exit_code: bool,
    require_new_versions: bool,
    trust: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Compare two registries, and show who gains or loses which tool.

    OLD and NEW are each a folder, a registry file or a snapshot.

    \b
    Example:
      admitd diff snapshot.json registry --markdown
    """
    if markdown and as_json:
        raise click.UsageError("give --markdown or --json, but not both")
    signed = [side for side in (old, new) if is_snapshot(side)] or [old, new]
    before, after = (load_snapshot([side], trust if side in signed else ()) for side in (old, new))
    changes = list(entry_changes(before, after))
    access = list(access_changes(before, after)) if changes else []
    if as_json:
        for change in (*changes, *access):
            echo_json(msgspec.to_builtins(change))
    else:
        for line in report(changes, access, markdown):
            echo(line)
    if (exit_code and changes) or (require_new_versions and any(c.same_version for c in changes)):
        raise click.exceptions.Exit(1)
