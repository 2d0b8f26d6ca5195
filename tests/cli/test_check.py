"""admitd check"""

import pytest

from admitd import Caller, Client
from admitd.testing import Sidecar
from tests.support.authoring import admitd, write
from tests.support.policy_tools import json_lines, saved, shop


@pytest.fixture
def check(tmp_path):
    folder = saved(tmp_path / "registry", shop())

    def run(tool, *flags, code=0):
        words = ("check", folder, "--subject", "agent:a", "--tool", tool, "--explain", *flags)
        text, [found] = admitd(*words, code=code).stdout, json_lines(*words, code=code)
        assert found["outcome"].lower() in text
        return found

    return run


def results(found):
    return {rule["id"]: rule["result"] for rule in found["rules"]}


def test_it_gives_the_digests_that_a_sidecar_gives(check, tmp_path):
    found = check("memo", "--arguments", '{"n": "7"}', "--cwd", "/a")
    caller = Caller("shop", "agent:a", cwd="/a")
    with Sidecar(tmp_path / "registry") as sidecar, Client(caller, socket=sidecar.socket) as client:
        assert client.admit("memo", {"n": "7"}).action_digest == found["action_digest"]
    assert (found["tool"], found["arguments_json"]) == ("note", '{"n":7}')
    assert [rule["shadow"] for rule in found["rules"] if rule["result"] == "matched"] == [True]


@pytest.mark.parametrize(
    ("tool", "flags", "step"),
    [
        ("note", ["--project", "none"], "caller"),
        ("none", [], "tool"),
        ("wipe", [], "permission"),
        ("note", ["--deny", "memo"], "permission"),
        ("note", ["--args", "{"], "arguments"),
        ("deploy", [], "rules"),
        ("refund", ["--args", '{"amount": 301}'], "limits"),
    ],
)
def test_explain_stops_at_the_step_that_denies(check, tool, flags, step):
    steps = {each["step"]: each["result"] for each in check(tool, *flags, code=4)["steps"]}
    before = list(steps).index(step)
    assert [*steps.values()] == ["passed"] * before + ["denied"] + ["not reached"] * (7 - before)


def test_history_can_be_stated(check):
    assert results(check("note", "--label", "untrusted", code=3))["after-web"] == "matched"
    found = results(check("deploy", "--completed", "run_tests"))
    assert (found["tested"], found["small"]) == ("no match", "other tools")


def test_a_rule_that_cannot_be_evaluated_says_why(check):
    [small] = [rule for rule in check("refund", code=4)["rules"] if rule["id"] == "small"]
    assert (small["result"], small["error"]) == ("no match", "the field `amount` is absent")


def test_earlier_calls_spend_limits(check, tmp_path):
    steps = [{"tool": "refund", "arguments": {"amount": 90}, "times": 3}, {"wait": "10m"}]
    write(tmp_path, {"earlier.json": steps, "call.json": {"amount": 30}})
    after = ("--after", tmp_path / "earlier.json")
    [limit] = check("refund", *after, "--args", f"@{tmp_path}/call.json")["limits"]
    assert (limit["amount"], limit["spent"], limit["max"]) == ("30", "270", "300")
    assert check("refund", *after, "--args", '{"amount": 31}', code=4)["retry_after_ms"] == 3000_000


def test_bad_input_is_an_error_and_not_a_decision(tmp_path):
    words = ("check", saved(tmp_path / "r", shop()), "--subject", "agent:a", "--tool", "note")
    assert "gone: No such file" in admitd(*words, "--args", "@gone", code=1).stderr
    assert "UTF-8" in admitd(*words, "--cwd", "/\udcff", code=2).stderr
    write(tmp_path, {"steps.yaml": "- tol: note"})
    error = admitd(*words, "--after", tmp_path / "steps.yaml", code=1).stderr
    assert 'steps.yaml:1: unknown field "tol"' in error
