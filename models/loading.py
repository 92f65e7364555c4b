"""Process-wide state of the model libraries: loaded models, threads, logging and errors."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Literal

from ..common import AlphafuseError, ModelError

ModelClass = Literal["SentenceTransformer", "CrossEncoder"]

_ORGANIZATIONS = {"SentenceTransformer": "sentence-transformers/", "CrossEncoder": "cross-encoder/"}
# httpcore2 passes the connect timeout to epoll, which raises OverflowError from 2**31 ms.
_MAX_HUB_TIMEOUT_SECONDS = 24 * 86_400

# Loading changes process-wide settings of torch and logging, so only one thread does it at a time.
_load_lock = threading.RLock()
_loaded_models: dict[str, Any] = {}


def expand_model_name(kind: ModelClass, model: str) -> str:
    """Adds the default organization to a short name."""
    return model if "/" in model else _ORGANIZATIONS[kind] + model


def get_or_load_model[Loaded](key: str, create: Callable[[], Loaded]) -> Loaded:
    """Return the process's one instance for `key`."""
    if key not in _loaded_models:
        with _load_lock:
            if key not in _loaded_models:
                _loaded_models[key] = create()
    return _loaded_models[key]


def can_export_models() -> bool:
    """False in an install of the `serve` group, which runs only the exports in the cache."""
    return find_spec("sentence_transformers") is not None


def check_can_export(model: str) -> None:
    if not can_export_models():
        raise ModelError(
            f"the model [{model}] is not in the export cache, and this install has no sentence-transformers; "
            f"run `alphafuse model export {model}` in a full install, and set ALPHAFUSE_CACHE to a copy of its cache"
        )


def has_gpu() -> bool:
    """Imports torch, which takes seconds, so call it only after a miss in the export cache."""
    import torch

    return torch.cuda.is_available()


@contextmanager
def use_single_torch_thread() -> Iterator[None]:
    """On a busy machine, synchronizing torch's threads costs many times more than encoding a short text."""
    import torch

    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_thread_count)


@contextmanager
def wrap_model_errors(error_prefix: str) -> Iterator[None]:
    """Convert any exception from the model libraries to ModelError."""
    try:
        yield
    except AlphafuseError:
        raise
    except Exception as error:
        raise ModelError(f"{error_prefix}: {' '.join(str(error).split()) or type(error).__name__}") from error


@contextmanager
def configure_model_libraries() -> Iterator[None]:
    """Cap the Hub client's timeout, and suppress the libraries' warnings, logs and progress bars in the block."""
    with _load_lock, warnings.catch_warnings(action="ignore"):
        from huggingface_hub import constants

        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_HUB_TIMEOUT_SECONDS)

        from transformers.utils import logging as transformers_logging

        had_progress_bars = transformers_logging.is_progress_bar_enabled()
        transformers_logging.disable_progress_bar()
        logger_names = ("huggingface_hub", "sentence_transformers", "torch", "transformers")
        levels = {logger: logger.level for logger in map(logging.getLogger, logger_names)}
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
            if had_progress_bars:
                transformers_logging.enable_progress_bar()
