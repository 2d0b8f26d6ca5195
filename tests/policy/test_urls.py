import json
import random
import subprocess
from ipaddress import ip_address
from urllib.parse import urlsplit

import pytest

from admitd.policy.errors import BadExpression
from admitd.policy.urls import compile_hosts, host_in, host_of
from tests.support.programs import need
from tests.support.rules import answer

HOSTS = ["Docs.test.", "*.wiki.test", "bücher.test", "192.0.2.1", "2001:DB8::1", "::1", "[::2]"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTP://DOCS.test.:8443?a b#c", True),
        ("https://user:p%40@docs.test/", True),
        ("https://a.b.wiki.test", True),
        ("https://BÜCHER.test/", True),
        ("https://xn--bcher-kva.test/", True),
        ("http://192.0.2.1/", True),
        ("http://[::ffff:192.0.2.1]/", True),
        ("http://[2001:db8:0::1]:80/", True),
        ("http://[::1]/", True),
        ("http://[::2]/", True),
        ("http://[::3]/", False),
        ("https://wiki.test/", False),
        ("https://awiki.test/", False),
        ("https://a.docs.test/", False),
        ("https://docs.test@other.test/", False),
        ("https://other.test#@docs.test/", False),
        ("https://other.test\\@docs.test/", None),
        ("https://a@other.test@docs.test/", None),
        ("https://docs.te\tst/", None),
        (" https://docs.test/", None),
        ("https:docs.test", None),
        ("https:///docs.test", None),
        ("https://docs%2etest/", None),
        ("https://docs。test/", None),
        ("https://faß.wiki.test/", None),
        ("https://.wiki.test/", None),
        ("https://docs.test../", None),
        ("https://docs.test:99999/", None),
        ("http://0xc0.0.2.1/", None),
        ("http://3221225985/", None),
        ("ftp://docs.test/", None),
        ("docs.test", None),
    ],
)
def test_host_in(url, expected):
    assert answer(host_in, url, compile_hosts(HOSTS)) is expected


@pytest.mark.parametrize(
    "host", ["", "a.test:80", "a.test/b", "https://a.test", "0x7f.1", "a*.test"]
)
def test_a_host_that_would_match_nothing_is_refused(host):
    with pytest.raises(BadExpression):
        compile_hosts([host])


# Each program reads a JSON list of URLs and prints their hosts, "" for one that it refuses.
NODE = """
const urls = JSON.parse(require("fs").readFileSync(0, "utf8"));
const host = (url) => { try { return new URL(url).hostname; } catch { return ""; } };
console.log(JSON.stringify(urls.map(host)));
"""
GO = """
package main

import ("encoding/json"; "net/url"; "os")

func main() {
    var urls []string
    json.NewDecoder(os.Stdin).Decode(&urls)
    hosts := make([]string, len(urls))
    for i, text := range urls {
        if parsed, err := url.Parse(text); err == nil { hosts[i] = parsed.Hostname() }
    }
    json.NewEncoder(os.Stdout).Encode(hosts)
}
"""
NAMES = ["docs.test", "other.test", "a.wiki.test", "bücher.test", "192.0.2.1", "[2001:db8::1]"]
PIECES = [
    *"@:/\\?#.;[] \t\n%0。．＠／ßİé\u00ad\u200d",
    "%2e",
    "%40",
    ":80",
    "//",
    "0x",
    "xn--",
    *NAMES,
]


def generated_urls():
    rng = random.Random(1)
    for _ in range(20_000):
        url = rng.choice(["http://", "https://", "HTTPS://"]) + rng.choice(NAMES)
        url += rng.choice(["", "/", ":8080/a?b#c"])
        for _ in range(rng.randrange(4)):
            at = rng.randrange(4, len(url) + 1)
            url = url[:at] + rng.choice(PIECES) + url[at:]
        yield url


def hosts_by(parser, urls, folder):
    if parser == "python":
        return list(map(python_host, urls))
    program = need(parser)
    (folder / "hosts.go").write_text(GO)
    command = [program, "-e", NODE] if parser == "node" else [program, "run", "hosts.go"]
    return json.loads(subprocess.check_output(command, input=json.dumps(urls).encode(), cwd=folder))


def python_host(url):
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def dialled(host):
    """What an HTTP client would look up."""
    try:
        return str(ip_address(host.strip("[]")))
    except ValueError:
        return host.encode("idna").decode().lower().removesuffix(".")


@pytest.fixture(scope="module")
def ours():
    return {url: host for url in set(generated_urls()) if (host := answer(host_of, url))}


@pytest.mark.parametrize("parser", ["python", "node", "go"])
def test_no_parser_reads_another_host(parser, ours, tmp_path):
    theirs = dict(zip(ours, hosts_by(parser, list(ours), tmp_path), strict=True))
    compared = [url for url in ours if theirs[url]]
    print(f"{len(compared)} URLs compared")
    assert len(compared) > 2000
    assert [url for url in compared if dialled(theirs[url]) != dialled(ours[url])] == []
