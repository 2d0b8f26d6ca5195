import os
import re
import sys

import click
import pytest

from tests.references import cli
from tests.references.pages import GENERATORS, generate, place_of
from tests.support.data import ROOT
from tests.support.walkthrough import follow

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/**/*.md"),
    *(
        page
        for part in ("clients", "examples", "proto")
        for page in ROOT.glob(f"{part}/*/README.md")
    ),
]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    paths = [str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")]
    assert [path for path in paths if f"({path})" not in readme] == []


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generated_page_is_current(name):
    assert read_page(name) == generate(name), "run `make generate`"


def test_each_option_says_what_it_is_for():
    assert [
        f"{context.command_path} {option.opts[0]}"
        for context in cli.commands()
        for option in cli.options(context.command)
        if not (option.help or isinstance(option.type, click.Choice))
    ] == []


def read_page(name):
    return place_of(name).read_text()


def readme_session():
    """The README's session with the tutorial's agent, and the approval that it does not show."""
    session = (ROOT / "README.md").read_text().split("```console\n")[1].split("```")[0]
    approve = "admitd approvals approve ID --as user:me --admin-socket admin.sock"
    steps = ""
    for line in session.splitlines():
        steps += f"```sh\n{line[2:]}\n```\n" if line[0] == "$" else f"```text\n{line}\n```\n"
        if line.startswith("Waiting"):
            steps += f"second terminal\n```sh\n{approve}\n```\nfirst terminal\n"
    return steps


@pytest.mark.slow
def test_the_tutorial_and_the_pages_that_build_on_it_work_as_written(
    short_dir, request, monkeypatch
):
    before, heading, after = read_page("tutorial.md").partition("## 6. Test the rules")
    assert heading
    text = before + readme_session() + after
    if os.environ.get("CI") or os.environ.get("ADMITD_LONG"):
        folder = str(request.getfixturevalue("wheels"))
        for name, value in {"NO_INDEX": "1", "FIND_LINKS": folder, "COMPILE": "0"}.items():
            monkeypatch.setenv(f"PIP_{name}", value)
    else:
        # Installing takes longer than all the rest, so this environment stands in for a new one.
        (short_dir / "admitd-tutorial").mkdir()
        (short_dir / "admitd-tutorial/.venv").symlink_to(sys.prefix)
        text = re.sub(r"(?m)^(python3 -m venv|pip install) .*\n", "", text)
    for page in (text, read_page("denied.md"), read_page("rollout.md")):
        assert follow(page, ROOT, short_dir) == page.count("```text")


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\necho no\n```\n```text\nyes\n```", "The page shows"),
        ("```sh\necho yes; sleep 0.2; echo more\n```\n```text\nyes\n```", "The page shows"),
        ("```sh\nfalse\necho yes\n```", "A command failed: false"),
        ("```yaml\nunused: true\n```", "nothing runs this block"),
    ],
)
def test_a_page_that_is_wrong_is_noticed(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path, tmp_path)
