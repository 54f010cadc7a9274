"""The `semantic` extra: reranking the best candidates with an ONNX transformer."""

import functools
import os
from importlib import import_module, util

from awiki.core import app_directories, files
from awiki.core.errors import AwikiError
from awiki.markdown import passages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from awiki.search.signals import CandidateCorpus

TRANSFORMER_SIGNALS = ("meaning", "passage meaning", "title meaning")
_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")
_TOKENIZER_FILE = "tokenizer.json"
_WEIGHT_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# The time to embed a text is proportional to this.
_MAX_INPUT_TOKENS = 144
_MAX_INPUT_CHARS = 1500
# A page up to this length is embedded whole, and of a longer one only the best passage.
_MAX_WHOLE_PAGE_CHARS = 1000
_RESCORED_PASSAGES = 3
_MAX_CACHED_TEXTS = 256
# English vocabularies have 30,000 to 50,000 tokens.
_MIN_MULTILINGUAL_TOKENS = 100_000
_BASE_TOKEN_WEIGHT = 0.5


def require_packages() -> None:
    """Raise `AwikiError` if any package of the `semantic` extra is missing."""
    if not all(map(util.find_spec, _PACKAGES)):
        raise AwikiError(
            "semantic search requires the semantic extra",
            hint="run ./install.sh --semantic, or: python3 -m pip install 'awiki[semantic]'",
        )


class Transformer:
    """The model `name`, whose files are `tokenizer_path` and `weights_path`."""

    def __init__(self, name: str, tokenizer_path: str, weights_path: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self._numpy: Any = import_module("numpy")
        options = onnxruntime.SessionOptions()
        # On inputs this short, more threads only take CPU time from the agent's processes.
        options.intra_op_num_threads = 1
        try:
            tokenizer = Tokenizer.from_file(tokenizer_path)
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MAX_INPUT_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(
                weights_path, options, providers=["CPUExecutionProvider"]
            )
        # Neither library has a narrower exception class for an unreadable file.
        except Exception as error:
            raise AwikiError(f"cannot load the model {name}: {error}") from None
        self._input_names = [model_input.name for model_input in self._session.get_inputs()]
        self._embed_text = functools.lru_cache(_MAX_CACHED_TEXTS)(self._run_model)
        self.is_multilingual: bool = self._tokenizer.get_vocab_size() >= _MIN_MULTILINGUAL_TOKENS

    def compute_signals(
        self, corpus: CandidateCorpus, indexes: list[int], is_timed_out: Callable[[], bool]
    ) -> dict[int, tuple[float, ...]]:
        """Return the `TRANSFORMER_SIGNALS` by candidate index, for those of `indexes`.

        The remaining indexes are omitted once `is_timed_out` returns true.
        """
        query_tokens, query_vector = self._embed_text(corpus.query.text)
        token_weights = self._compute_token_weights(corpus)
        signal_rows = {}
        for index in indexes:
            if is_timed_out():
                break
            candidate = corpus.candidates[index]
            if len(candidate.text) <= _MAX_WHOLE_PAGE_CHARS:
                text = f"{candidate.page.title}\n{passages.strip_markup(candidate.text)}"
            else:
                best_index = max(corpus.spans[index], key=corpus.passage_scores.__getitem__)
                text = corpus.plain_passages[best_index]
            tokens, vector = self._embed_text(text)
            similarities = (
                # Late interaction: each token of the query meets its most similar token.
                (tokens @ query_tokens.T).max(0) @ token_weights,
                vector @ query_vector,
                self._embed_text(candidate.page.title)[1] @ query_vector,
            )
            signal_rows[index] = tuple(max(float(value), 0) for value in similarities)
        return signal_rows

    def rescore_passages(self, corpus: CandidateCorpus, index: int) -> None:
        """Add the similarity to the query to the scores of the best passages of a candidate."""
        query_vector = self._embed_text(corpus.query.text)[1]
        scores = corpus.passage_scores
        for best in sorted(corpus.spans[index], key=lambda i: -scores[i])[:_RESCORED_PASSAGES]:
            vector = self._embed_text(corpus.plain_passages[best])[1]
            scores[best] += max(float(vector @ query_vector), 0)

    def _compute_token_weights(self, corpus: CandidateCorpus) -> Any:
        """Return weights for the query's tokens that sum to 1: by IDF, and low for stop words."""
        weights_by_token: dict[int, float] = {}
        for term in reversed(corpus.terms):
            token_ids = self._encode_text(term.word, add_special_tokens=False)
            weights_by_token |= {token: term.weight / len(token_ids) for token in token_ids}
        weights = [
            _BASE_TOKEN_WEIGHT + weights_by_token.get(token_id, 0)
            for token_id in self._encode_text(corpus.query.text)
        ]
        return self._numpy.array(weights) / sum(weights)

    def _encode_text(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        """Return the token ids of `text`, or the id 0, a special token, if it has none."""
        valid_text = text[:_MAX_INPUT_CHARS].encode(errors="replace").decode()
        encoding = self._tokenizer.encode(valid_text, add_special_tokens=add_special_tokens)
        return list(encoding.ids) or [0]

    def _run_model(self, text: str) -> tuple[Any, Any]:
        """Return a unit vector for each token of `text`, and one for the whole text.

        Texts are not batched, because a quantized model's output depends on the rest of the batch.
        """
        np = self._numpy
        token_ids = np.array([self._encode_text(text)], np.int64)
        inputs = {"input_ids": token_ids, "attention_mask": np.ones_like(token_ids)}
        feed = {name: inputs.get(name, np.zeros_like(token_ids)) for name in self._input_names}
        tokens = self._session.run(None, feed)[0][0]
        rows = np.vstack([tokens, tokens.mean(0)])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
        return rows[:-1], rows[-1]


@functools.lru_cache(maxsize=1)
def load_model(name: str, *, can_download: bool) -> Transformer:
    """Return the model `name`, a directory or a hub repository. A server loads it only once."""
    require_packages()
    paths = find_local_files(name)
    if not paths and not can_download:
        raise AwikiError(f"the model {name} is not downloaded", hint="run `awiki doctor --fix`")
    return Transformer(name, *(paths or download_model(name)))


def find_local_files(name: str) -> tuple[str, str] | None:
    """Return the paths of the tokenizer and the weights of `name`, if they are on this machine."""
    if os.path.isdir(directory := os.path.expanduser(name)):
        return _find_model_files(directory)
    tokenizer_path, _, weights_path = (files.read_text(_get_record_path(name)) or "").partition(
        "\n"
    )
    has_files = os.path.isfile(tokenizer_path) and os.path.isfile(weights_path)
    return (tokenizer_path, weights_path) if has_files else None


def download_model(name: str) -> tuple[str, str]:
    """Fetch the hub model `name`, and return the paths of its tokenizer and its weights."""
    paths = _fetch_model_files(name)
    try:
        # The hook reads the paths from this record, because the hub's client is slow to import.
        files.write_private_file(_get_record_path(name), "\n".join(paths).encode())
    except OSError:
        return paths
    return paths


def _get_record_path(name: str) -> str:
    file_name = f"{app_directories.hash_path(name)}.paths"
    return os.path.join(app_directories.get_cache_directory(), "models", file_name)


def _find_model_files(directory: str) -> tuple[str, str]:
    """Return the paths of the tokenizer and the weights in `directory`."""
    tokenizer_path = os.path.join(directory, _TOKENIZER_FILE)
    for weights_path in (os.path.join(directory, name) for name in _WEIGHT_FILES):
        if os.path.isfile(weights_path) and os.path.isfile(tokenizer_path):
            return tokenizer_path, weights_path
    raise AwikiError(
        f"the model directory {directory} must contain {_TOKENIZER_FILE} "
        f"and one of {', '.join(_WEIGHT_FILES)}"
    )


def _fetch_model_files(name: str) -> tuple[str, str]:
    """Return the paths of the tokenizer and the weights of the hub model `name`.

    The network is used only if the files are not in the hub's local cache.
    """
    import huggingface_hub as hub

    try:
        cached_paths = (hub.try_to_load_from_cache(name, file) for file in _WEIGHT_FILES)
        weights_path = next((path for path in cached_paths if isinstance(path, str)), None)
        tokenizer_path = hub.try_to_load_from_cache(name, _TOKENIZER_FILE)
        if weights_path and isinstance(tokenizer_path, str):
            return tokenizer_path, weights_path
        tokenizer_path = hub.hf_hub_download(name, _TOKENIZER_FILE)
        for file in _WEIGHT_FILES:
            if hub.file_exists(name, file):
                return tokenizer_path, hub.hf_hub_download(name, file)
        reason = "the repository has no ONNX weights"
    # The exceptions of the hub's HTTP client have no common base class across its versions.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
    raise AwikiError(
        f"cannot download the model {name} ({reason}); set search.model to a hub name or directory"
    )
