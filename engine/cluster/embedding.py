"""Spreads the embedding of a large write over the cluster's cores."""

from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayError

from ...common import Unavailable
from ...index.schema import Schema
from ...index.writer.embedding import embed_texts
from ..shards.index import catch_error, unwrap_result

_TEXTS_PER_TASK = 128


def embed_texts_on_cluster(schema: Schema, texts: Sequence[str]) -> tuple[dict[str, bytes], int]:
    if len(texts) <= _TEXTS_PER_TASK or not ray.cluster_resources().get("CPU"):
        return embed_texts(schema, texts)
    batches = [texts[start : start + _TEXTS_PER_TASK] for start in range(0, len(texts), _TEXTS_PER_TASK)]
    try:
        results = [
            unwrap_result(result)
            for result in ray.get([_embed_task.remote(embed_texts, schema, batch) for batch in batches])
        ]
    except RayError as error:
        raise Unavailable(f"the cluster could not embed the documents: {type(error).__name__}") from error
    vectors, truncated_counts = zip(*results, strict=True)
    return {text: vector for batch in vectors for text, vector in batch.items()}, sum(truncated_counts)


_embed_task: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(catch_error)
