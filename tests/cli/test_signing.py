"""init, keygen, build and sign, as a person uses them."""

import base64
import gzip
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from admitd.authoring.load import load_snapshot
from admitd.contracts.errors import AdmitdError
from admitd.snapshot.envelope import open_envelope
from admitd.snapshot.trust import verify
from admitd.state.files import read_trust
from tests.support.authoring import admitd, write
from tests.support.programs import need

BUILD = ("build", "registry", "--sequence", 7)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    admitd("init")
    admitd("keygen", "a")
    admitd("keygen", "b")


def verified(name, *keys):
    return verify(Path(name).read_bytes(), read_trust(map(Path, keys), threshold=len(keys)))


def test_the_starter_builds_without_a_warning():
    assert admitd(*BUILD, "--key", "a.key", "--revision", "abc", "-o", "out/s.json").stderr == ""
    snapshot = verified("out/s.json", "a.pub")
    assert (snapshot.fence.sequence, snapshot.revision) == (7, "abc")
    assert snapshot.registry.find("read_file").definition.paths == ("path",)
    assert Path("out/s.json").stat().st_mode & 0o777 == 0o644


def test_init_and_keygen_never_overwrite():
    Path("registry/tools.yaml").write_text("mine")
    Path("registry/access.yaml").unlink()
    assert "tools.yaml" in admitd("init", code=1).stderr
    assert Path("registry/tools.yaml").read_text() == "mine"
    assert not Path("registry/access.yaml").exists()

    assert Path("a.key").stat().st_mode & 0o777 == 0o600
    Path("a.key").unlink()
    assert "a.pub exists" in admitd("keygen", "a", code=1).stderr
    assert not Path("a.key").exists()


def test_equal_inputs_give_equal_files():
    fixed = (*BUILD, "--expires", "2099-01-01T01:00:00+01:00")
    admitd(*fixed, "--key", "a.key", "--key", "b.key", "-o", "1.json.gz")
    admitd(*fixed, "--key", "b.key", "--key", "a.key", "--gzip", "-o", "2")
    admitd(*fixed, "--key", "a.key", "-o", "3.json.gz")
    admitd("sign", "3.json.gz", "--key", "b.key", "--key", "a.key")
    data = Path("1.json.gz").read_bytes()
    assert data == Path("2").read_bytes() == Path("3.json.gz").read_bytes()
    assert len(json.loads(gzip.decompress(data))["signatures"]) == 2
    assert verified("2", "a.pub", "b.pub").expires_ms == 4_070_908_800_000


def test_sequence_and_expiry_count_from_now():
    before = time.time_ns() // 1_000_000
    result = admitd("build", "registry", "--key", "a.key", "--expires", "1d", "-o", "s", "--json")
    after, snapshot = time.time() * 1000, verified("s", "a.pub")
    assert before <= snapshot.fence.sequence <= after
    assert before <= snapshot.expires_ms - 86_400_000 <= after
    assert json.loads(result.stdout)["digest"] == snapshot.fence.digest


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("--key", "a.pub"), "a.pub: expected a PRIVATE KEY"),
        (("--key", "a.key", "--expires", "soon"), "not a duration"),
        (("--key", "a.key", "--expires", "2099-01-01"), "a zone"),
        (("--key", "a.key", "--expires", "999999w"), "not a usable time"),
        (("--key", "a.key", "--strict"), "maxLength"),
        (("--key", "a.key", "missing.yaml"), "missing.yaml: No such file"),
        (("--key", "a.key", "-o", "a.key"), "one of the inputs"),
        (("--key", "a.key", "-o", "registry/tools.yaml"), "one of the inputs"),
    ],
)
def test_a_failed_build_leaves_the_old_snapshot(args, cause):
    Path("s.json").write_text("old")
    assert cause in admitd(*BUILD, "-o", "s.json", *args, code=1).stderr
    assert Path("s.json").read_text() == "old"


def test_a_snapshot_among_the_sources_is_passed_over():
    for _ in range(2):
        admitd(*BUILD, "--key", "a.key", "-o", "registry/s.json")
    assert load_snapshot([Path("registry")]).name == verified("registry/s.json", "a.pub").name


def test_mistakes_as_json():
    write(Path("registry"), {"x.yaml": "\nrols: {}"})
    result = admitd(*BUILD, "--unsigned", "-o", "s", "--json", code=1)
    (mistake,) = json.loads(result.stdout)["mistakes"]
    assert (mistake["file"], mistake["line"]) == ("registry/x.yaml", 2)


def test_warnings_about_expiry_and_configmaps():
    past = admitd(*BUILD, "--key", "a.key", "-o", "s", "--expires", "2001-01-01T00:00:00Z")
    assert "already expired" in past.stderr
    large = (*BUILD, "--key", "a.key", "-o", "s", "--revision")
    assert "kubectl apply" in admitd(*large, "x" * 300_000).stderr
    assert "1 MiB" in admitd(*large, "x" * 900_000).stderr
    assert admitd(*large, "x" * 900_000, "--gzip").stderr == ""


def test_a_pipe_or_link_as_output_stays_one():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    admitd(*BUILD, "--key", "a.key", "-o", "pipe")
    Path("link").symlink_to("real")
    admitd(*BUILD, "--key", "a.key", "-o", "link")
    assert os.read(reader, 60_000) == Path("real").read_bytes()
    os.close(reader)


@pytest.mark.parametrize("encode", [bytes, base64.encodebytes, lambda sig: sig.hex().encode()])
def test_signing_with_openssl(encode):
    need("openssl")

    def openssl(line):
        return subprocess.run(["openssl", *line.split()], check=True, capture_output=True).stdout

    openssl("genpkey -algorithm ed25519 -out kms.key")
    openssl("pkey -in kms.key -pubout -out kms.pub")
    admitd(*BUILD, "--unsigned", "-o", "s")
    admitd("sign", "s", "--bytes-to-sign", "message")
    Path("sig").write_bytes(encode(openssl("pkeyutl -sign -rawin -inkey kms.key -in message")))

    wrong = admitd("sign", "s", "--signature", "sig", "--public-key", "a.pub", code=1)
    assert "not a signature of this snapshot" in wrong.stderr
    assert open_envelope(Path("s").read_bytes()).signatures == ()
    admitd("sign", "s", "--signature", "sig", "--public-key", "kms.pub")
    admitd("sign", "s", "--key", "a.key", "-o", "twice")
    assert verified("twice", "kms.pub", "a.pub").fence == verified("s", "kms.pub").fence


def test_sign_refuses_what_it_cannot_use():
    admitd(*BUILD, "--unsigned", "-o", "s")
    assert "not a DSSE envelope" in admitd("sign", "a.pub", "--key", "a.key", code=1).stderr
    not_one = admitd("sign", "s", "--signature", "a.pub", "--public-key", "a.pub", code=1)
    assert "64 bytes" in not_one.stderr
    assert "one of the inputs" in admitd("sign", "s", "--bytes-to-sign", "s", code=1).stderr
    assert "give --key" in admitd("sign", "s", code=2).stderr


@pytest.mark.parametrize("name", ["s.json", "s.gz"])
def test_offline_commands_load_sources_or_a_snapshot(name):
    admitd(*BUILD, "--key", "a.key", "-o", name)
    path, sources = Path(name), Path("registry")
    tools = load_snapshot([sources]).payload.tools
    assert load_snapshot([path]).payload.tools == tools
    assert load_snapshot([path], [Path("a.pub")]).fence.sequence == 7
    with pytest.raises(AdmitdError, match="not trusted"):
        load_snapshot([path], [Path("b.pub")])
    with pytest.raises(AdmitdError, match="no source is one"):
        load_snapshot([sources], [Path("a.pub")])
    with pytest.raises(AdmitdError, match="cannot be merged"):
        load_snapshot([path, sources])
