"""Compares texts by meaning, with an ONNX embedding model. Needs the `semantic` extra."""

from collections.abc import Callable, Sequence
from pathlib import Path

from admitd.contracts.errors import AdmitdError
from admitd.discovery.search import Embedder, Similarities
from admitd.discovery.words import UNSPACED_RUN

try:
    import huggingface_hub
    import numpy as np
    import onnxruntime  # type: ignore[import-untyped]
    from numpy.typing import NDArray
    from tokenizers import Tokenizer, Truncation
except ImportError as error:
    raise AdmitdError(
        f"search by meaning needs admitd's `semantic` extra, and {error.name} is not installed"
    ) from None

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MAX_TOKENS = 128
_MAX_CHARS = 2048
_CHINESE_SAMPLE = "读取文件并搜索数据库"

_Vector = NDArray[np.float32]


class ModelError(AdmitdError):
    """The embedding model cannot be found or run."""


def load_embedder(model: str) -> Embedder:
    """Load a model from a folder, or by name from the Hugging Face hub or its local cache."""
    try:
        return _OnnxEmbedder(*_locate(model))
    except Exception as error:  # the runtime and the tokenizer raise plain Exceptions
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(f"cannot load the embedding model {model}: {cause}") from None


def _locate(model: str) -> tuple[Path, Path]:
    if Path(model).is_dir():
        return _files(lambda name: Path(model, name).resolve(strict=True))
    if model.startswith(("/", ".", "~")):
        raise FileNotFoundError("there is no such folder")
    try:  # a start with a warm cache needs no network, and never changes the model
        return _files(lambda name: _from_hub(model, name, cached=True))
    except FileNotFoundError:
        return _files(lambda name: _from_hub(model, name, cached=False))


def _from_hub(model: str, name: str, *, cached: bool) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(model, name, local_files_only=cached))
    except huggingface_hub.errors.RemoteEntryNotFoundError:
        raise FileNotFoundError(f"it has no {name}") from None


def _files(find: Callable[[str], Path]) -> tuple[Path, Path]:
    tokenizer = find("tokenizer.json")
    for name in _WEIGHTS:
        try:
            return tokenizer, find(name)
        except FileNotFoundError:
            continue
    raise FileNotFoundError(f"it has none of {', '.join(_WEIGHTS)}")


class _OnnxEmbedder:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        settings = Tokenizer.from_file(tokenizer)
        settings.padding = None
        settings.truncation = Truncation(_MAX_TOKENS)
        self._tokenizer = settings.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [port.name for port in self._session.get_inputs()]
        understood = self._tokenizer.decode(self._tokenizer.encode(_CHINESE_SAMPLE))
        self._reads_chinese = set(_CHINESE_SAMPLE) <= set(understood)
        self._width = len(self._embed("a model that cannot run fails now, not at the first search"))
        self._known: dict[str, _Vector] = {}

    def index(self, texts: Sequence[str]) -> Similarities:
        matrix = np.empty((len(texts), self._width), np.float32)
        rows: dict[str, _Vector] = {}
        for row, text in zip(matrix, texts, strict=True):
            known = rows.get(text, self._known.get(text))
            row[:] = self._embed(self._readable(text)) if known is None else known
            rows[text] = row
        self._known = rows  # the next snapshot embeds only what has changed

        def similarities(query: str) -> list[float] | None:
            readable = self._readable(query)
            # A Chinese character says about as much as three letters.
            if sum(map(str.isalpha, readable)) <= 3 * (len(query[:_MAX_CHARS]) - len(readable)):
                return None
            # `@` would start BLAS's threads.
            cosines: list[float] = np.einsum("ij,j->i", matrix, self._embed(readable)).tolist()
            return cosines

        return similarities

    def _readable(self, text: str) -> str:
        """Leave out Chinese unless the model knows it: to an English one it is all alike."""
        text = text[:_MAX_CHARS].encode(errors="replace").decode()
        return text if self._reads_chinese else UNSPACED_RUN.sub("", text)

    def _embed(self, text: str) -> _Vector:
        """One text at a time: a quantised model's result depends on the rest of a batch."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector: _Vector = output.mean(axis=0) if output.ndim == 2 else output
        return vector / np.float32(np.linalg.norm(vector) or 1)
