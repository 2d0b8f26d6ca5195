"""`admitd hook`

A host runs the tool unless its hook exits with 2. So all that can fail, imports too, happens under
one deadline and one `except`.
"""

import os
import shlex
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

import click

from admitd.contracts.display import visible
from admitd.integrations.hooks.hosts import HOSTS

_BLOCK = 2
_ending = threading.Lock()


@click.command()
@click.argument("host", type=click.Choice(list(HOSTS)))
@click.option(
    "--socket",
    metavar="PATH",
    required=True,
    envvar="ADMITD_SOCKET",
    show_envvar=True,
    help="The sidecar's agent socket.",
)
@click.option("--project", default="", help="Not needed on a pinned socket.")
@click.option("--subject", default="", help="Such as agent:coder. Not needed on a pinned socket.")
@click.option(
    "--proxied",
    metavar="SERVER",
    multiple=True,
    help="Leave this MCP server's tools to `admitd mcp`. Repeatable.",
)
@click.option(
    "--timeout",
    metavar="DURATION",
    default="5s",
    help="Block the tool if there is no answer by then. By default 5s.",
)
@click.option("--settings", is_flag=True, help="Print the host's settings for this hook.")
def command(host: str, timeout: str, settings: bool, **options: Any) -> None:
    """Guard the tools of Claude Code, Gemini CLI or Codex.

    The host runs this before and after each tool. Every failure blocks the tool.

    \b
    Example:
      admitd hook claude --socket admitd.sock --project demo --subject agent:assistant --settings
    """
    try:
        from admitd.contracts.durations import parse_duration_ms

        deadline_ms = parse_duration_ms(timeout)
        if settings:
            click.echo(HOSTS[host].settings(_command_line(host, timeout, **options), deadline_ms))
            click.echo(f"Merge this into {HOSTS[host].settings_file}.", err=True)
            return
        waiting_for = "the end of the hook's input"
        timer = threading.Timer(
            deadline_ms / 1000, lambda: _block(f"gave up after {timeout} on {waiting_for}")
        )
        timer.daemon = True
        timer.start()

        from admitd.integrations.hooks.events import read_event

        event = read_event(sys.stdin.buffer)
        waiting_for = f"the sidecar at {options['socket']}"

        from admitd.integrations.hooks.guard import answer

        text = answer(HOSTS[host], event, **options)
    except BaseException as error:
        plain = isinstance(error, OSError) or type(error).__module__.startswith("admitd.")
        _block(str(error) if plain else f"the hook failed: {type(error).__name__}: {error}")
    _end(0, 1, text)


def _block(cause: str) -> NoReturn:
    _end(_BLOCK, 2, f"admitd blocked this call: {visible(cause[:2000])}")


def _end(status: int, descriptor: int, text: str) -> NoReturn:
    """The first to get here has the last word. Nothing is torn down, since that can hang."""
    with _ending:
        try:
            if text:
                with open(descriptor, "w", encoding="utf-8", closefd=False) as stream:
                    print(text, file=stream)
        except OSError:
            status = _BLOCK
        os._exit(status)


def _command_line(
    host: str, timeout: str, socket: str, project: str, subject: str, proxied: tuple[str, ...]
) -> str:
    """Spell out each path: the host runs the hook in any folder, and with its own PATH."""
    program = Path(sys.argv[0]).absolute()
    # Without -P, a folder named admitd in the agent's project would be imported instead.
    words = [str(program)] if program.name == "admitd" else [sys.executable, "-P", "-m", "admitd"]
    words += ["hook", host, "--socket", str(Path(socket).absolute())]
    flags = [("--project", project), ("--subject", subject), *(("--proxied", s) for s in proxied)]
    words += [word for flag in flags if flag[1] for word in flag]
    return shlex.join([*words, "--timeout", timeout])
