"""Prints data. Whatever it holds, it reaches the terminal as text."""

import json
from collections.abc import Iterable, Sequence

import click

from admitd.contracts.display import visible

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one value a line.")


def echo(text: str = "") -> None:
    click.echo(visible(text))


def echo_json(value: object) -> None:
    echo(json.dumps(value, ensure_ascii=False))


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(headings), *([visible(str(cell)) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def echo_fields(fields: dict[str, object]) -> None:
    """Print one `label  value` line for each value that is not empty."""
    width = max(map(len, fields))
    for label, value in fields.items():
        if value != "":
            echo(f"{label:{width}}  {value}")
