"""Admits calls, and prints each outcome with the digests that this client works out itself.

usage: ADMITD_SOCKET=PATH python demo.py [--wait] PROJECT SUBJECT [TOOL ARGUMENTS_JSON]...
"""

import sys

import admitd


def show(client: admitd.Client, name: str, arguments: str, wait: bool) -> None:
    decision = client.admit_and_wait(name, arguments) if wait else client.admit(name, arguments)
    if isinstance(decision, admitd.Denied):
        print("DENIED", name, decision.reason, flush=True)
        return
    tool = client.resolve(name)
    definition = admitd.definition_digest(tool.definition)
    own_input = admitd.input_digest(arguments)
    own_action = admitd.action_digest(client.caller, tool.name, tool.version, definition, own_input)
    print(decision.outcome, name, own_input, own_action, flush=True)
    if (own_input, own_action) != (decision.input_digest, decision.action_digest):
        sys.exit(f"the sidecar has other digests for {name}")


def main(words: list[str]) -> None:
    wait = words[:1] == ["--wait"]
    words = words[1:] if wait else words
    if not words or len(words) % 2:
        sys.exit(__doc__)
    project, subject, *calls = words
    try:
        with admitd.Client(admitd.Caller(project, subject)) as client:
            for name, arguments in zip(calls[::2], calls[1::2], strict=True):
                show(client, name, arguments, wait)
    except admitd.AdmitdError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
