"""Runs ONNX exports of models, and caches exports in the user's cache directory."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from platformdirs.unix import Unix

from ..common import check_deadline
from ..common.files import write_file_atomically
from .loading import check_can_export

Float32Array = NDArray[np.float32]
ModelInput = str | tuple[str, str]
ExportTarget = Literal["bert", "queries", "documents", "pairs", "static"]

# Increment whenever the export of an unchanged model changes.
_EXPORT_FORMAT_VERSION = 4
_FILE_NAMES = {
    "bert": "bert.npz",
    "queries": "queries.onnx",
    "documents": "documents.onnx",
    "pairs": "pairs.onnx",
    "static": "static.npz",
}
_TOKENS_PER_BATCH = 512
_TOKENIZE_BATCH_SIZE = 4096
_DEADLINE_POLL_SECONDS = 0.05
# The tokenizer needs about 100 bytes a token, and cannot be interrupted.
_MAX_CHUNK_CHARACTERS = 200_000
# Far above real text's ratio, so that a huge text can be truncated before tokenizing and still fill the window.
_MAX_CHARACTERS_PER_TOKEN = 64
_MIN_WORD_LENGTH = 3

_log = logging.getLogger(__name__)


class Export(NamedTuple):
    content: bytes  # empty if the model has no export of this type
    is_cacheable: bool = True  # False if another attempt could give a faster export


def has_rust_tokenizer(torch_model: Any) -> bool:
    return hasattr(getattr(torch_model, "tokenizer", None), "backend_tokenizer")


def serialize_tokenizer(torch_model: Any) -> str:
    """The model's tokenizer as JSON, with no padding, and with truncation at the model's window."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_str(torch_model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(torch_model.max_seq_length, direction=torch_model.tokenizer.truncation_side)
    return tokenizer.to_str()


class TruncatingTokenizer:
    """Truncates texts to the model's maximum sequence length."""

    def __init__(self, definition: str) -> None:
        self._tokenizer = _parse_tokenizer(definition)
        self._max_tokens: int = self._tokenizer.truncation["max_length"]
        self._max_characters = self._max_tokens * _MAX_CHARACTERS_PER_TOKEN

    def encode_text(self, text: str) -> Any:
        return self._tokenizer.encode(text[: self._max_characters])

    def get_vocabulary_size(self) -> int:
        return max(self._tokenizer.get_vocab().values()) + 1

    def list_word_ids(self) -> list[int]:
        """The ids of the tokens that are whole words; all ids if there are none."""
        token_ids = range(self.get_vocabulary_size())
        words = {token_id: self._tokenizer.decode([token_id]).strip() for token_id in token_ids}
        return [
            token_id
            for token_id, word in words.items()
            if len(word) >= _MIN_WORD_LENGTH and word.isalpha() and token_id in self.encode_text(word).ids
        ] or list(token_ids)

    def split_token_ids(self, head: str, tail: str) -> tuple[list[int], list[int]]:
        """Return the token ids of `head` and those of `tail` in a text of both, each with its special tokens."""
        head, special_mask = head.rstrip(), self.encode_text("a").special_tokens_mask
        boundary = len(self.encode_text(head).ids) - special_mask[::-1].index(0)
        token_ids = self.encode_text(f"{head} {tail}".strip()).ids
        return token_ids[:boundary], token_ids[boundary:]

    def encode_batch(self, texts: Sequence[ModelInput]) -> tuple[list[Any], list[bool]]:
        """Return the encodings, and whether each text was truncated."""
        max_characters = self._max_characters
        prefixes = [
            text[:max_characters] if isinstance(text, str) else (text[0][:max_characters], text[1][:max_characters])
            for text in texts
        ]
        prefixes = self.truncate_pairs(prefixes)
        encodings = self._tokenizer.encode_batch_fast(prefixes)
        return encodings, [
            prefix != text or bool(encoding.overflowing)
            for text, prefix, encoding in zip(texts, prefixes, encodings, strict=True)
        ]

    def truncate_pairs(self, texts: Sequence[ModelInput]) -> list[ModelInput]:
        """Truncates each side of a pair to the window. The library builds every pair of overflow windows."""
        sides = {side for text in texts if isinstance(text, tuple) for side in text if len(side) > self._max_tokens}
        heads = {side: side[: self._max_characters] for side in sides}
        for side, encoding in zip(sides, self._tokenizer.encode_batch([heads[side] for side in sides]), strict=True):
            if encoding.overflowing:
                offsets = [span for span in encoding.offsets if span[1]]  # special tokens have (0, 0)
                heads[side] = side[offsets[0][0] : offsets[-1][1]]
        return [
            text if isinstance(text, str) else (heads.get(text[0], text[0]), heads.get(text[1], text[1]))
            for text in texts
        ]

    def split_into_chunks(self, texts: Sequence[ModelInput]) -> Iterator[slice]:
        """Slices of `texts` whose tokenization takes bounded time and memory."""
        start = character_count = 0
        for end, text in enumerate(texts, 1):
            for side in (text,) if isinstance(text, str) else text:
                character_count += min(len(side), self._max_characters)
            if character_count >= _MAX_CHUNK_CHARACTERS or end - start == _TOKENIZE_BATCH_SIZE or end == len(texts):
                yield slice(start, end)
                start, character_count = end, 0


class OnnxBackend:
    """Maps each text to one output row. One ONNX file holds the graph, the tokenizer and the settings.

    A batch has texts of one token length, so there is no padding or mask, and each run uses one thread.
    A text's output is therefore bit-identical regardless of batching and concurrency.
    """

    def __init__(self, source: Path | bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # On CPUs without VNNI, the fastest 8-bit multiplication overflows.
        options.add_session_config_entry("session.x64quantprecision", "1")
        # On a CPU, the fused SkipLayerNormalization is slower than its two parts.
        self._session = onnxruntime.InferenceSession(
            source, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.tokenizer = TruncatingTokenizer(metadata["tokenizer"])
        self.settings: dict[str, Any] = json.loads(metadata["settings"])
        self._has_token_type_input = len(self._session.get_inputs()) > 1

    def run_single(self, text: str) -> Float32Array:
        return self._run_session([self.tokenizer.encode_text(text)])[0]

    def run_tokens(self, token_ids: Sequence[Sequence[int]]) -> Float32Array:
        """All texts must have the same number of tokens."""
        return self._run_session([SimpleNamespace(ids=ids, type_ids=[0] * len(ids)) for ids in token_ids])

    def run_batch(self, texts: Sequence[ModelInput]) -> tuple[Float32Array, NDArray[np.bool_]]:
        """Return an output row for each text, and whether the text was truncated. Uses all cores."""
        import onnxruntime

        run_options = onnxruntime.RunOptions()
        rows = np.empty((len(texts), self.settings["width"]), np.float32)
        is_truncated = np.empty(len(texts), np.bool_)
        pool = ThreadPoolExecutor(os.process_cpu_count(), "alphafuse-model")
        try:
            for chunk in self.tokenizer.split_into_chunks(texts):
                check_deadline()
                encodings, is_truncated[chunk] = self.tokenizer.encode_batch(texts[chunk])
                batches = list(_batch_by_length(encodings))
                futures = [
                    pool.submit(self._run_session, [encodings[index] for index in batch], run_options)
                    for batch in batches
                ]
                for batch, future in zip(batches, futures, strict=True):
                    while not wait([future], _DEADLINE_POLL_SECONDS).done:
                        check_deadline()
                    check_deadline()
                    rows[chunk][batch] = future.result()
        finally:
            run_options.terminate = True  # stops the running batches between two operators
            pool.shutdown(cancel_futures=True)
        return rows, is_truncated

    def _run_session(self, encodings: list[Any], run_options: Any = None) -> Float32Array:
        inputs = {"input_ids": np.array([encoding.ids for encoding in encodings], np.int64)}
        if self._has_token_type_input:
            inputs["token_type_ids"] = np.array([encoding.type_ids for encoding in encodings], np.int64)
        return np.asarray(self._session.run(["output"], inputs, run_options)[0])


@lru_cache(maxsize=2)
def _parse_tokenizer(definition: str) -> Any:
    """A model's exports share one tokenizer, which is large if it is multilingual."""
    import tokenizers

    return tokenizers.Tokenizer.from_str(definition)


def _batch_by_length(encodings: list[Any]) -> Iterator[list[int]]:
    """Yield batches of indices into `encodings`, longest texts first to balance the threads."""
    by_length: defaultdict[int, list[int]] = defaultdict(list)
    for index, encoding in enumerate(encodings):
        by_length[len(encoding)].append(index)
    for length, indices in sorted(by_length.items(), reverse=True):
        batch_size = max(1, _TOKENS_PER_BATCH // max(1, length))
        for start in range(0, len(indices), batch_size):
            yield indices[start : start + batch_size]


def normalize_rows(rows: Float32Array) -> Float32Array:
    """Zero rows stay zero: a static embedding model returns them for a text with no known word."""
    norms = np.sqrt(np.square(rows).sum(axis=-1, keepdims=True))
    return np.divide(rows, np.maximum(norms, 1e-30), dtype=np.float32)


def get_cache_directory() -> Path:
    # `Unix` gives ~/.cache on macOS too.
    return Path(os.environ.get("ALPHAFUSE_CACHE") or Unix("alphafuse").user_cache_dir).expanduser()


def load_or_create_export[Loaded](
    model: str,
    cache_key: str,
    target: ExportTarget,
    export: Callable[[], Export],
    load: Callable[[Path | bytes], Loaded],
) -> Loaded | None:
    """Load the cached export, or call `export` if it is missing or corrupt. An empty file caches None."""
    digest = sha256(f"{_EXPORT_FORMAT_VERSION} {cache_key}".encode()).hexdigest()[:32]
    path = get_cache_directory() / "models" / f"{digest}-{_FILE_NAMES[target]}"
    if path.is_file():
        try:
            return load(path) if path.stat().st_size else None
        except Exception as error:  # the loaders' errors share no base class, and a new export fixes the file
            _log.warning("cannot load [%s], the cached export of [%s]: %r", path, model, error)
    if target != "static":  # it is made from another export
        check_can_export(model)
    content, is_cacheable = export()
    try:
        if is_cacheable:
            write_cache_file(path, content)
    except OSError as error:
        _log.warning(
            "the export of [%s] was not cached (%s); set ALPHAFUSE_CACHE to a writable directory", model, error
        )
    return load(content) if content else None


def write_cache_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file_atomically(path, content)
