"""Finds the command that was asked for, and turns admitd's errors into messages."""

import importlib
import pkgutil
from typing import Any

import click

from admitd import cli
from admitd.contracts.display import visible
from admitd.contracts.errors import AdmitdError
from admitd.contracts.version import VERSION


class _Commands(click.Group):
    """Imports a command only when it runs, so `serve` and `hook` load no more than they need."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module := _modules().get(cmd_name)) is None:
            return None
        command: click.Command = importlib.import_module(f"admitd.cli.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except AdmitdError as error:
            raise click.ClickException(visible(str(error), keep="\n")) from None
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(visible(f"{where}{error.strerror or error}")) from None


def _modules() -> dict[str, str]:
    return {
        module.name.rstrip("_").replace("_", "-"): module.name
        for module in pkgutil.iter_modules(cli.__path__)
        if not module.name.startswith("_") and module.name != "main"
    }


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Decide whether an AI agent's tool call may run.

    \b
    Example:
      admitd init registry && admitd serve --dev registry --socket admitd.sock
    """
