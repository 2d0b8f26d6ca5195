"""What atheris fuzzes: each of our parsers, with a few seeds and what must hold for any input.

python -m tests.fuzz.targets NAME[,NAME...] CORPORA [libFuzzer flags]
"""

import gzip
import io
import json
import os
import posixpath
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import atheris
import rfc8785

with atheris.instrument_imports(include=["admitd"], exclude=["admitd.v1"]):
    from admitd.authoring.files.documents import DocumentError, parse_documents
    from admitd.contracts import strict_json
    from admitd.contracts.errors import AdmitdError, Denial
    from admitd.contracts.text import EncodingError, decode_text
    from admitd.integrations.hooks.events import HookInput
    from admitd.integrations.hooks.hosts import HOSTS
    from admitd.policy import documents, paths, urls
    from admitd.policy.errors import CannotTell
    from admitd.policy.shell.grammar import read_line
    from admitd.policy.shell.prefixes import commands_all, commands_any, compile_prefixes
    from admitd.registry.schema.validator import SchemaError, Validator
    from admitd.snapshot import keys
    from admitd.snapshot.errors import SnapshotError
    from admitd.snapshot.trust import Trust, verify

from tests.support.rules import answer, judge
from tests.support.snapshots import KEY, signed

TARGETS = {}
RM, TRUST = compile_prefixes(["rm"]), Trust([KEY.public_key()])
JSON = (
    '{"b":[1.0,-0,1e21,1e-7,9007199254740992,true,null],"a:\\u003a":"\\ud83d\\ude00\uffff","😀":{}}'
)
YAML = "a: &x [1, 2.5, ~, 'q', \"\\n\"]\nb: *x\n---\n- {k: !!str 0x1F}\n- <<: {c: d}\n- |\n  text\n"


def target(*seeds):
    def register(function):
        TARGETS[function.__name__] = function, [s.encode() if type(s) is str else s for s in seeds]

    return register


def text(data):
    return data.decode(errors="ignore")


@target(JSON, "[[[0.1]]]", '{"a":1,"a":2}')
def arguments(data):
    """The quick path, the careful one and rfc8785 agree."""
    try:
        value, form = strict_json.parse_value(text(data), 1 << 20)
    except Denial:
        return
    assert form == strict_json._careful(text(data))
    assert form == rfc8785.dumps(json.loads(text(data), parse_int=float))
    assert strict_json.parse_value(form.decode(), 1 << 20) == (value, form)


@target(
    "cd 'a b' && X=1 sudo -u r rm -f \"$d\"/* 2>/dev/null | xargs -I{} sh -c 'ls {}'",
    "for i in {1..3}; do cat <<E >f\n$(ls `id`) ${x:-y}\nE\ndone; f() { [[ -n $((i+1)) ]]; }",
    "case $a in b|c) find . -exec git -C x push \\; ;; esac; printf %s $'\\n' <(read v) # c",
)
def shell(data):
    """A line of nothing but `rm` that runs something is never found free of it."""
    with suppress(CannotTell):
        script = read_line(text(data))
        if answer(commands_all, script, RM) and script.commands:
            assert answer(commands_any, script, RM) is not False


@target("https://u:p@Docs.test.:443/a?b#c", "http://[::ffff:1.2.3.4]/", "http://bücher.test")
def url(data):
    """A host that we name is also the one that Python reads."""
    if (
        (host := answer(urls.host_of, text(data)))
        and text(data).isascii()
        and "[" not in text(data)
    ):
        assert host == urlsplit(text(data)).hostname.removesuffix(".")


@target("a/../b//./c.pem\n**/[a-c]?*.pem", "/srv/x\n/srv/*")
def path(data):
    given, _, glob = text(data).partition("\n")
    with suppress(CannotTell):
        normal = paths.normalise(given, "/srv")
        assert normal == "/" + posixpath.normpath(posixpath.join("/srv", given)).lstrip("/")
        paths.path_matches(given, paths.compile_globs([glob]), "/srv")


@target(YAML, JSON)
def document_in_an_argument(data):
    with suppress(CannotTell):
        json.dumps(documents.parse_yaml(text(data)), allow_nan=False)


@target(YAML, JSON, YAML.encode("utf-16"))
def registry_file(data):
    with suppress(DocumentError, EncodingError):
        for document in parse_documents(decode_text(data), "a.yaml"):
            json.dumps(document.value, allow_nan=False)


@target(
    'has(args.n) && args.n * 2.5 > size(args["s"]) || args.s.matches("^(a{2}|b)+$")',
    'args.l.all(x, path_within(x, "/a") || host_in(x, ["*.b"])) ? [1].map(y, y + 1) == [] : false',
)
def condition(data):
    assert judge(text(data), {"n": 2, "s": "a\0", "l": ["/a", {}]}) in (True, False, None)


@target(r"^(?=a)[\w\-]{1,3}(b|\u00e9)*\1\p{L}$", r"a.{40}\b\d[^]")
def schema_pattern(data):
    with suppress(SchemaError):
        Validator({"pattern": text(data)}, closed=False).violations("aab é1" * 20)


@target(signed(), gzip.compress(signed()))
def snapshot(data):
    """Whatever verifies holds the payload that was signed."""
    with suppress(SnapshotError):
        assert verify(data, TRUST).payload == verify(signed(), TRUST).payload


@target(keys.public_pem(KEY.public_key()), keys.private_pem(KEY))
def key_file(data):
    for parse in (keys.parse_public_keys, keys.parse_private_key):
        with suppress(AdmitdError):
            parse(data)


@target(
    '{"hook_event_name":"PostToolUse","session_id":"s","tool_name":"mcp__a__b",'
    '"tool_use_id":"1","tool_input":{"a":"\\\\"},"tool_response":{"error":"\\ud83d"}}'
)
def hook_event(data):
    with suppress(AdmitdError):
        given = HookInput(HOSTS["claude"], io.BytesIO(data))
        event, sent = given.event(), json.loads(data.decode("utf-8-sig"))
        if given.host.name == "claude" and "tool_input" in sent:
            assert json.loads(event.arguments) == sent["tool_input"]


def fuzz(name, corpus, flags):
    function, seeds = TARGETS[name]
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], str(corpus), *flags], function)
    atheris.Fuzz()


if __name__ == "__main__":
    names, corpora, *flags = sys.argv[1:]
    for name in names.split(","):
        print(f"Target {name}", file=sys.stderr)
        # libFuzzer ends its process, and instrumenting takes longer than a short run.
        if not (pid := os.fork()):
            fuzz(name, Path(corpora, name), flags)
        if os.waitpid(pid, 0)[1]:
            sys.exit(f"{name} failed")
