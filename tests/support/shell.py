from admitd.policy.shell.grammar import read_line
from admitd.policy.shell.prefixes import commands_all, commands_any, compile_prefixes
from tests.support.rules import answer


def judge_line(line, allowed, denied):
    """Return the answers of `commands_all` and `commands_any`."""
    script = answer(read_line, line)
    if script is None:
        return None, None
    return (
        answer(commands_all, script, compile_prefixes(allowed)),
        answer(commands_any, script, compile_prefixes(denied)),
    )
