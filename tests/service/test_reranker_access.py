"""Which rerankers a search may name on a server, and what loading one blocks."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from alphafuse import Engine
from alphafuse.common.deadline import enforce_timeout
from alphafuse.common.errors import DeadlineExceeded, PermissionDenied
from alphafuse.service.admission.controller import AdmissionController
from alphafuse.service.admission.model_policy import ModelPolicy
from alphafuse.service.admission.settings import ServerSettings

TIMEOUT_SECONDS = 20


class RerankerLoader:
    """Records the models that are loaded, and blocks while `may_finish` is clear."""

    def __init__(self):
        self.names, self.has_started, self.may_finish = [], threading.Event(), threading.Event()
        self.may_finish.set()

    def __call__(self, name):
        self.names.append(name)
        self.has_started.set()
        assert self.may_finish.wait(2 * TIMEOUT_SECONDS)
        return self

    def score_texts(self, query, texts):
        return np.zeros(len(texts), np.float32)


@pytest.fixture
def loader(monkeypatch):
    monkeypatch.setattr("alphafuse.models.reranker.load_reranker", loader := RerankerLoader())
    return loader


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "models" / "local").mkdir(parents=True)
    with Engine(tmp_path / "data", model_policy=ModelPolicy([tmp_path / "models"])) as engine:
        engine.create_index("shop", {"embedding": False})
        engine.upsert("shop", [{"_id": title, "title": title} for title in ("red fan", "blue fan")])
        assert engine.search("shop", "fan").total == 2
        yield engine


def test_a_search_loads_only_configured_rerankers(shop, loader, tmp_path):
    with pytest.raises(PermissionDenied, match="ranking profile"):
        shop.search("shop", "fan", rerank={"model": "shop/in-profile"})
    assert loader.names == []
    shop.save_profile("shop", "precise", {"hybrid": {"rerank": {"model": "shop/in-profile"}}})
    shop.set_defaults("shop", {"rerank": {"model": "shop/in-defaults"}})
    allowed = ["shop/in-profile", "shop/in-defaults", "ms-marco-MiniLM-L6-v2", str(tmp_path / "models" / "local")]
    for model in allowed:
        assert shop.search("shop", "fan", rerank={"model": model}).total == 2
    assert loader.names == allowed


def test_loading_a_reranker_holds_no_read_slot_and_outlives_a_deadline(shop, loader):
    guard = AdmissionController(ServerSettings(threads=1))

    def search(timeout_seconds=TIMEOUT_SECONDS, **keys):
        with enforce_timeout(timeout_seconds), guard.admit_call("grpc", "Search", "read", None):
            return shop.search("shop", "fan", **keys).total

    loader.may_finish.clear()
    with ThreadPoolExecutor(1) as pool:
        reranked = pool.submit(search, rerank={})
        try:
            assert loader.has_started.wait(TIMEOUT_SECONDS)
            assert search(5) == 2
            with pytest.raises(DeadlineExceeded):
                search(0.1, rerank={})
        finally:
            loader.may_finish.set()
        assert reranked.result() == 2
    assert len(loader.names) == 1 and guard.count_in_flight()["read"] == 0
    assert guard._queues["read"].permits.qsize() == 1
