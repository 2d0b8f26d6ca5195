import shutil
import subprocess
import sys

import pytest
from huggingface_hub import hf_hub_download

from admitd.discovery.catalog import Catalog
from admitd.discovery.semantic import DEFAULT_MODEL, ModelError, load_embedder
from tests.support.catalogs import (
    OWNER,
    READER,
    SEARCH_TARGETS,
    found_in_five,
    search_set,
    snapshot_of,
    tool,
)
from tests.support.programs import absent

TOOLS = [
    tool("forecast", "Get the weather for a city."),
    tool("read_file", "读取文件内容"),
    tool("send_mail", "发送电子邮件"),
    tool("refund", "Return a customer's payment.", effect="write"),
]


@pytest.fixture(scope="module")
def embedder():
    try:
        return load_embedder(DEFAULT_MODEL)
    except ModelError as error:
        absent(f"there is no embedding model: {error}")


def search(embedder, query, caller=OWNER, tools=TOOLS):
    matches = Catalog(snapshot_of(tools), embedder).search(caller, query, 0, "")
    return [(match.entry.tool.name, match.match_type) for match in matches]


def test_a_tool_is_found_by_meaning_alone(embedder):
    assert search(None, "will it rain tomorrow") == []
    assert search(embedder, "will it rain tomorrow")[0] == ("forecast", "semantic")


def test_meaning_finds_no_forbidden_tool(embedder):
    assert search(embedder, "give the buyer their money back")[0] == ("refund", "semantic")
    assert "refund" not in dict(search(embedder, "give the buyer their money back", READER))


@pytest.mark.parametrize("query", ["读文件", "读取文件 test.py", "天气", "", "?!", "\ud800"])
def test_an_english_model_leaves_alone_what_it_cannot_read(embedder, query):
    assert search(embedder, query) == search(None, query)


def test_a_long_query_is_cut_to_the_model(embedder):
    assert search(embedder, "rain or sun " * 10_000)[0] == ("forecast", "semantic")


def test_an_empty_registry_has_no_matches(embedder):
    assert search(embedder, "rain", tools=[]) == []


def test_labelled_tools_are_among_the_first_five(embedder):
    """The benchmark has the other sets."""
    tools, queries = search_set("livemcp")
    catalog = Catalog(snapshot_of(tools), embedder)
    assert found_in_five(catalog, queries) >= SEARCH_TARGETS["livemcp"][1]


@pytest.mark.usefixtures("embedder")
def test_a_model_loads_from_a_folder_and_a_broken_one_says_why(tmp_path):
    with pytest.raises(ModelError, match="no such folder"):
        load_embedder(str(tmp_path / "missing"))
    with pytest.raises(ModelError, match=r"tokenizer\.json"):
        load_embedder(str(tmp_path))
    shutil.copy(hf_hub_download(DEFAULT_MODEL, "tokenizer.json", local_files_only=True), tmp_path)
    with pytest.raises(ModelError, match=r"model\.onnx"):
        load_embedder(str(tmp_path))
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(ModelError, match="cannot load"):
        load_embedder(str(tmp_path))
    weights = hf_hub_download(DEFAULT_MODEL, "onnx/model_quantized.onnx", local_files_only=True)
    shutil.copy(weights, tmp_path / "model.onnx")
    assert search(load_embedder(str(tmp_path)), "rain")[0] == ("forecast", "semantic")


def test_the_base_install_needs_no_numpy_and_names_the_extra():
    code = "import sys; sys.modules['numpy'] = None; import admitd.discovery.catalog; print('ok');"
    command = [sys.executable, "-c", code + "import admitd.discovery.semantic"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "ok\n"
    assert "`semantic` extra" in result.stderr
