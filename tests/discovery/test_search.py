import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from admitd.authoring.load import load_snapshot
from admitd.discovery.catalog import Catalog
from admitd.registry.names import exported_name
from tests.support.catalogs import (
    OWNER,
    READER,
    SEARCH_TARGETS,
    found_in_five,
    search_set,
    snapshot_of,
    tool,
)
from tests.support.data import CONFORMANCE


def search(tools, query, caller=OWNER, limit=0):
    catalog = tools if isinstance(tools, Catalog) else Catalog(snapshot_of(tools))
    matches = catalog.search(caller, query, limit, "")
    scores = [match.score for match in matches]
    assert scores == sorted(scores, reverse=True)
    return [(match.entry.tool.name, match.match_type) for match in matches]


@pytest.fixture(scope="module")
def cases():
    return Catalog(load_snapshot([CONFORMANCE / "registry"]))


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("读文件", ("read_file", "description")),
        ("读取文件 test.py", ("read_file", "description")),
        ("写文件", ("write_file", "description")),
        ("执行命令", ("bash", "keyword")),
        ("cat", ("read_file", "alias")),
        (" Read File\n", ("read_file", "name")),
        ("ｂａｓｈ", ("bash", "name")),
        ("deleting", ("drop_database", "description")),
        ("currency", ("refund", "parameter")),
        ("datab", ("drop_database", "name")),
    ],
)
def test_the_first_match(cases, query, first):
    assert search(cases, query)[0] == first


@pytest.mark.parametrize("query", ["", "  ", "the", "zebra", "?!", "\0", "\ud800", "x" * 100_000])
def test_nothing_matches(cases, query):
    assert search(cases, query) == []


@given(query=st.text(st.characters() | st.sampled_from("readfil 读文件")))
def test_no_query_finds_a_forbidden_tool(cases, query):
    assert {name for name, _ in search(cases, query, READER)} <= {
        *("web_fetch", "list_teams", "echo", "report")
    }


def test_an_exact_name_beats_any_score_and_the_spelling_as_typed_beats_others():
    loud = tool("docs", "Doc get. " * 9, aliases=("doc get it",), keywords=("doc", "get"))
    tools = [loud, tool("doc.get"), tool("doc_get"), tool("x", aliases=("DocGet",)), tool("it")]
    assert search(tools, "doc_get")[0] == ("doc_get", "name")
    assert search(tools, "doc.get")[0] == ("doc.get", "name")
    assert search(tools, exported_name("doc.get"))[0] == ("doc.get", "name")
    assert search(tools, "DocGet")[0] == ("x", "alias")
    assert search(tools, "it") == [("it", "name")]


def test_aliases_outweigh_keywords_which_outweigh_descriptions_however_repeated():
    stuffed = {"description": "invoice " * 50}
    tools = [
        tool("a", input_schema=stuffed, **stuffed),
        tool("b", keywords=("invoice", *(f"k{n}" for n in range(30)))),
        tool("c", keywords=("invoice",), input_schema=stuffed, **stuffed),
        tool("d", aliases=("invoice_maker", *(f"a{n}" for n in range(30)))),
    ]
    expected = [("d", "alias"), ("c", "keyword"), ("b", "keyword"), ("a", "description")]
    assert search(tools, "invoices") == expected


def test_forbidden_tools_take_no_slot_and_deferred_ones_are_found():
    tools = [tool(f"deploy_{n}", "Deploy.", effect="write") for n in range(200)]
    catalog = Catalog(snapshot_of([*tools, tool("status", "After a deploy.", deferred=True)]))
    assert len(search(catalog, "deploy", limit=1)) == 1
    assert search(catalog, "deploy", READER, limit=1) == [("status", "description")]
    assert search(catalog, "deploy_1", READER) == [("status", "description")]
    assert search(catalog, "deploy", replace(READER, deny=("status",))) == []


def test_a_score_does_not_tell_what_words_forbidden_tools_hold():
    def score(secret):
        tools = [tool("a", "merger"), tool("b", "other"), tool("c", secret, effect="write")]
        return Catalog(snapshot_of(tools)).search(READER, "merger", 0, "")[0].score

    assert score("merger") == score("lunch")


@pytest.mark.parametrize("query", ["github", "GitHub", "pull requests", "repo", "resume", "URLs"])
def test_identifiers_and_accents_are_seen_through(query):
    tools = [tool("listPullRequests", "Résumé and URL of a GitHub repository."), tool("other")]
    assert [name for name, _ in search(tools, query)] == ["listPullRequests"]


def test_particles_tell_opposites_apart():
    tools = [tool("scroll_down"), tool("scroll_up"), tool("turn_off"), tool("turn_on")]
    assert search(tools, "please scroll up")[0][0] == "scroll_up"
    assert search(tools, "turn on the light")[0][0] == "turn_on"


def test_an_empty_registry_has_no_matches():
    assert search([], "anything") == []


@pytest.mark.parametrize("name", SEARCH_TARGETS)
def test_labelled_tools_are_among_the_first_five(name):
    tools, queries = search_set(name)
    assert found_in_five(Catalog(snapshot_of(tools)), queries) >= SEARCH_TARGETS[name][0]
