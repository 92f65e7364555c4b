import numpy as np
import pytest

from alphafuse.common.errors import ModelError
from alphafuse.models.reranker import load_reranker

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERY = "quiet fan for a bedroom"
TEXTS = ["Garden hose, 25 m", "Silent bedroom fan with a timer", "Industrial drum fan", "A fan of football. " * 200]


def test_scores_agree_with_sentence_transformers():
    from sentence_transformers import CrossEncoder

    expected = CrossEncoder(MODEL, device="cpu").predict([(QUERY, text) for text in TEXTS], activation_fn=lambda x: x)
    scores = load_reranker(MODEL).score_texts(QUERY, TEXTS)
    assert scores.dtype == np.float32
    assert scores == pytest.approx(expected, abs=0.3)
    assert np.argmax(scores) == 1


def test_a_score_does_not_depend_on_its_batch():
    reranker = load_reranker("ms-marco-MiniLM-L6-v2")
    texts = ["red fan", "blue fan", "red sofa", "", *TEXTS]
    assert reranker.score_texts(QUERY, texts).tolist() == [reranker.score_texts(QUERY, [text])[0] for text in texts]
    assert len(reranker.score_texts(QUERY, [])) == 0


def test_a_missing_model_is_a_model_error():
    with pytest.raises(ModelError, match="no such directory"):
        load_reranker("./no-such-model")


def test_embedding_model_is_rejected():
    with pytest.raises(ModelError, match="not a cross-encoder"):
        load_reranker("sentence-transformers/all-MiniLM-L6-v2")
