"""Which models a request may name.

An index definition may name any model on the Hugging Face Hub, or a directory inside a model directory. A search
may name only such a directory, the default reranker, or a reranker in its index's defaults or ranking profiles.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...common import PermissionDenied

_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


class ModelPolicy:
    def __init__(self, directories: Iterable[Path]) -> None:
        self._directories = [directory.expanduser().resolve() for directory in directories]

    def __call__(self, model: str) -> None:
        # Loaders prefer a local path to the hub, including a path formed by prepending the default organization.
        candidate_paths = (model, f"sentence-transformers/{model}", f"cross-encoder/{model}")
        is_hub_name = _HUB_NAME.fullmatch(model) and not any(map(os.path.lexists, candidate_paths))
        if not (is_hub_name or self._is_in_model_directory(model)):
            raise PermissionDenied(
                f"the model [{model:.200}] is neither a name on the Hugging Face Hub nor inside the server's model "
                "directories; start the server with --model-folder to allow a directory"
            )

    def check_unconfigured_reranker(self, model: str) -> None:
        """Raise unless `model` is inside a model directory, so that a read key cannot start a download."""
        if not self._is_in_model_directory(model):
            raise PermissionDenied(
                f"[rerank.model] is [{model:.200}], which is not configured for this index; name it in a ranking "
                "profile or in the index's defaults, or put it inside a --model-folder"
            )

    def _is_in_model_directory(self, model: str) -> bool:
        try:
            path = Path(model).expanduser().resolve()
            return any(map(path.is_relative_to, self._directories)) and path.is_dir()
        except OSError, ValueError, RuntimeError:  # an invalid path: too long, a null byte, a symlink loop
            return False
