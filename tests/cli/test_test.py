"""admitd test"""

from xml.etree import ElementTree

import pytest

from tests.support.authoring import admitd, write
from tests.support.policy_tools import json_lines, saved, shop

HEAD = "caller: {project: shop, subject: agent:a}\ntests:\n"
SEQUENCES = """
- name: labels last for the session, and reach its children
  steps:
    - {tool: note, expect: ready}
    - {tool: fetch}
    - {tool: note, expect: approval_required, rule: after-web}
    - {tool: note, caller: {session: other}, expect: ready}
    - {tool: note, caller: {session: child, parent_session: test}, expect: approval_required}
- name: only a success completes
  steps:
    - {tool: run_tests, fails: true}
    - {tool: deploy, expect: denied, rule: tested}
    - {tool: run_tests}
    - {tool: deploy, expect: ready}
- {name: a stated past, history: {completed: [run_tests]}, tool: deploy, expect: ready}
- name: the window slides
  steps:
    - &refund {tool: refund, arguments: {amount: 100}, times: 3, expect: ready}
    - wait: 59m
    - {<<: *refund, expect: denied, rule: budget, message: in 60 s}
    - wait: 1m
    - *refund
- name: answers are used once, and lapse
  steps:
    - &ask {tool: mail, expect: approval_required}
    - approve: user:owner
    - {tool: mail, expect: ready}
    - *ask
    - reject: user:owner
    - {tool: mail, expect: denied, reason: APPROVAL_REJECTED}
    - wait: 15m
    - *ask
- {name: text, tool: note, arguments: '{"n": 1, "n": 2}', expect: denied, reason: INVALID_JSON}
- {name: shadow, tool: memo, arguments: {n: 7}, expect: ready, shadow: [no-sevens]}
"""


def cases(folder, text):
    return write(saved(folder, shop()), {"a.test.yaml": HEAD + text})


def test_sequences_cover_history_limits_and_approvals(tmp_path):
    result = admitd("test", cases(tmp_path, SEQUENCES), "--require-coverage")
    assert result.stdout == "7 passed, 0 failed\n"


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("tool: mail, expect: ready", "expected ready, got approval_required (default)"),
        ("tool: deploy, expect: denied, reason: LIMIT", "expected the reason LIMIT"),
        ("tool: deploy, expect: denied, rule: deploys", "expected the rule deploys"),
        ("tool: deploy, expect: denied, message: nope", 'expected a message with "nope"'),
        ("tool: note, arguments: {n: 7}, expect: ready, shadow: []", "got [no-sevens]"),
        ("tool: deplyo, expect: denied", "`reason: UNKNOWN_TOOL`"),
        ("steps: [{tool: fetchh}, {tool: note, expect: ready}]", "UNKNOWN_TOOL"),
        ("tool: refund, arguments: {amount: 100}, times: 4, expect: ready", "call 4 of 4"),
        ("steps: [{tool: note, expect: ready}, approve: user:owner]", "no call is waiting"),
        ("steps: [{tool: mail, expect: approval_required}, approve: agent:b]", "lacks approve:"),
        ("steps: [{tool: mail, expect: approval_required}, approve: agent:a]", "made this"),
    ],
)
def test_a_wrong_expectation_fails_at_its_line(tmp_path, case, message):
    result = json_lines("test", cases(tmp_path, f"- {{name: x, {case}}}"), code=1)[0]
    assert (result["passed"], result["line"]) == (False, 3)
    assert message in result["message"]


def test_rules_that_no_case_reaches_are_listed(tmp_path):
    folder = cases(tmp_path, "- {name: x, tool: refund, arguments: {amount: 1}, expect: ready}")
    missed = {each["id"]: each["what"] for each in json_lines("test", folder)[1:]}
    assert missed == dict.fromkeys(["after-web", "deploys", "tested"], "rule") | {
        "no-sevens": "shadow rule",
        "budget": "limit",
    }
    assert "reaches the limit budget" in admitd("test", folder, "--require-coverage", code=1).stdout


def test_junit_is_well_formed_whatever_the_names(tmp_path):
    text = (
        '- {name: "<a>&\\e[1m", tool: mail, expect: ready}\n- {name: b, tool: note, expect: ready}'
    )
    result = admitd("test", cases(tmp_path, text), "--junit", tmp_path / "out.xml", code=1)
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert root.find(".//testcase[failure]").get("name") == "<a>&\\u001b[1m"
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("tool: note, expcet: ready", 'unknown field "expcet"; did you mean "expect"?'),
        ("tool: note, expect: allow", "expect must be one of"),
        ("tool: note, expect: denied, reason: rule", 'did you mean "RULE"?'),
        ("tool: note", "this case expects nothing"),
        ("steps: []", "this case expects nothing"),
        ("tool: note, expect: ready, caller: {subjet: a}", 'unknown field "subjet"'),
        ("tool: note, expect: ready, arguments: [1]", "arguments must be a mapping"),
        ("tool: note, expect: ready, times: 0", "times must be at least 1"),
        ("steps: [wait: soon]", "wait must be a duration"),
        ("steps: [wait: 0s]", "longer than zero"),
        ("steps: [{wait: 1h, tool: note}]", "exactly one of"),
        ("steps: [{wait: 1h, expect: ready}]", "a step by itself"),
        ("steps: [{tool: note, rule: small}]", "rule needs expect"),
        ("steps: [{tool: note, expect: ready}], expect: denied", "expect belongs in a step"),
    ],
)
def test_a_mistake_in_a_case_is_told_with_its_line(tmp_path, case, message):
    error = admitd("test", cases(tmp_path, f"- {{name: x, {case}}}"), code=1).stderr
    assert any("a.test.yaml:3: " in line and message in line for line in error.splitlines()), error


def test_running_no_case_is_a_failure(tmp_path):
    assert "found no policy test" in admitd("test", saved(tmp_path, shop()), code=1).stderr
    assert "no case has" in admitd("test", cases(tmp_path, SEQUENCES), "--only", "?", code=1).stderr


def test_cases_run_against_a_signed_snapshot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases(tmp_path / "r", SEQUENCES)
    admitd("keygen", "k")
    admitd("build", "r", "--key", "k.key", "-o", "s.json")
    assert "7 passed" in admitd("test", "s.json", "--tests", "r", "--trust", "k.pub").stdout
    assert "7 passed" in admitd("test", "s.json", "r/a.test.yaml").stdout
    assert admitd("diff", "s.json", "r", "--trust", "k.pub", "--exit-code").stdout == "No change.\n"
