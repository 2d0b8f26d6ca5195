"""Where the program starts. The hook runs twice for each tool call, so it is spared click."""

import atexit
import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        gc.disable()  # the process ends at once
        from admitd.integrations.hooks.command_line import plain_command
        from admitd.integrations.hooks.process import run

        if hook := plain_command(sys.argv[2:]):
            run(hook)

    from admitd.cli import main as commands

    atexit.register(gc.freeze)  # a last collection would add a third to a short command
    commands.main(prog_name="admitd")
