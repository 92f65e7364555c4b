"""Two `alphafuse serve --ray` front ends on a real cluster of three nodes. Run these with `make test-cluster`."""

import io
import itertools
import shutil
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest
from support.ray_nodes import start_three_nodes
from support.recorded import CASES, DEFINITION, DOCUMENTS, assert_matches_recording
from support.servers import KEYWORDS_ONLY, send_request, start_server, wait_until

from alphafuse import (
    AlreadyExists,
    Client,
    Conflict,
    Engine,
    InvalidRequest,
    NotFound,
    PermissionDenied,
    Unavailable,
    shard_of,
)
from alphafuse.engine.scoping.scoped_engine import ScopedEngine
from alphafuse.ingest.loading import apply_settings
from alphafuse.query.key_scope import FieldPatterns, KeyScope
from alphafuse.query.parsing import parse_filters


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("data")
    with start_three_nodes() as nodes, ExitStack() as stack:
        servers = [stack.enter_context(start_server(data_directory, "--ray", nodes.address)) for _ in range(2)]
        first_client, second_client = (stack.enter_context(Client(server.grpc)) for server in servers)
        yield SimpleNamespace(
            nodes=nodes,
            data_directory=data_directory,
            first_client=first_client,
            second_client=second_client,
            http=servers[0].http,
        )


@contextmanager
def create_temporary_index(cluster, definition, shard_count, replica_count):
    cluster.first_client.create_index(
        "shop", apply_settings(definition, {"number_of_shards": shard_count, "number_of_replicas": replica_count})
    )
    try:
        yield
    finally:
        cluster.second_client.drop_index("shop")


def get_prices(client):
    return {hit.id: hit.source["price"] for hit in client.search("shop", {"size": 10_000}).hits}


def get_health_status(cluster):
    return send_request(cluster.http, "GET", "/_cluster/health").json["status"]


def is_successful(operation):
    with suppress(Unavailable):
        return operation() is not None
    return False


def test_conformance_cases_pass_on_every_replica(cluster):
    with create_temporary_index(cluster, DEFINITION, 3, 1):
        with pytest.raises(AlreadyExists):
            cluster.second_client.create_index("shop", DEFINITION)
        cluster.first_client.upsert("shop", DOCUMENTS)
        nodes = [shard.nodes for shard in cluster.second_client.describe_index("shop").shards]
        assert nodes == [("a", "b"), ("b", "c"), ("c", "a")]
        for case in CASES:
            for _ in range(2):  # replicas are used round-robin
                if "error" in case:
                    with pytest.raises(InvalidRequest):
                        cluster.second_client.search("shop", case["body"])
                else:
                    assert_matches_recording(cluster.second_client.search("shop", case["body"]), case)

        # A change through one front end is immediately visible through the other.
        for number in range(10):
            cluster.first_client.upsert("shop", [{"_id": f"new{number}", f"field{number}": "kettle"}])
            body = {"query": {"hybrid": {"text": "kettle", "fields": [f"field{number}"], "alpha": 0}}}
            assert [hit.id for hit in cluster.second_client.search("shop", body).hits] == [f"new{number}"]
    with pytest.raises(NotFound):
        cluster.first_client.search("shop", {})
    wait_until(lambda: not list(cluster.data_directory.rglob("store.sqlite")))


def test_cluster_and_local_data_directories_are_not_interchangeable(cluster, tmp_path):
    with pytest.raises(Conflict, match="serve --ray"):
        Engine(cluster.data_directory)
    with Engine(tmp_path) as engine:
        engine.create_index("shop", KEYWORDS_ONLY)
    with pytest.raises(Conflict, match=r"\['shop'\].*`backup` and `restore`"):
        Engine(tmp_path, ray=cluster.nodes.address)


def test_address_without_a_cluster_is_rejected(cluster, tmp_path):
    with pytest.raises(Unavailable, match=r"Ray cluster at \[127.0.0.1:1\].*refused"):
        Engine(tmp_path, ray="127.0.0.1:1")


def test_a_bulk_load_is_embedded_by_several_nodes_and_ranks_as_on_one_machine(cluster, engine):
    products = [
        {"_id": doc["_id"], "title": f"{doc['name']} {doc['_id']}", "price": 1 + int(doc_index)}
        for doc_index, doc in enumerate(DOCUMENTS)
    ]
    rules = {"functions": [{"field_value_factor": {"field": "price", "modifier": "log1p"}}]}
    judged = [{"text": "computer for games", "grades": {doc["_id"]: 1 for doc in products[::3]}}]
    engine.create_index("shop")
    engine.upsert("shop", products)
    with create_temporary_index(cluster, {}, 1, 0):
        assert cluster.first_client.upsert("shop", products).embedded == len(products)
        has_model = {
            label: sum(
                any("onnxruntime" in memory_map.path for memory_map in process.memory_maps())
                for process in cluster.nodes.list_processes(label)
            )
            for label in "bc"
        }
        assert any(has_model.values()), "the only shard is on node a"
        cluster.second_client.reindex("shop", {"settings": {"number_of_shards": 2}})
        for text in ("computer for games", "wireles mouse"):
            cluster_response, local_response = (
                target.search("shop", text, rules=rules, highlight={"fields": {"title": {}}})
                for target in (cluster.first_client, engine)
            )
            assert (cluster_response.total, cluster_response.corrected_text, cluster_response.shards) == (
                local_response.total,
                local_response.corrected_text,
                2,
            )
            assert [(hit.id, hit.highlight) for hit in cluster_response.hits] == [
                (hit.id, hit.highlight) for hit in local_response.hits
            ]
            assert [hit.score for hit in cluster_response.hits] == pytest.approx(
                [hit.score for hit in local_response.hits], rel=1e-6
            )
        assert cluster.first_client.tune("shop", judged).curve == engine.tune("shop", judged).curve


class TrafficGenerator:
    """Writes through one front end, and checks through the other that each acknowledged write is visible."""

    def __init__(self, cluster):
        self._cluster, self._stop = cluster, threading.Event()
        self.acknowledged, self.rejected_ids, self.search_count = {}, set(), 0

    @contextmanager
    def run_in_background(self):
        with ThreadPoolExecutor() as threads:
            self._jobs = [threads.submit(self._run_writes), threads.submit(self._run_searches)]
            try:
                yield self
            finally:
                self._stop.set()
            for job in self._jobs:
                job.result()

    def wait_for_progress(self, write_count=20):
        """Wait for `write_count` more writes and searches, so that every writable shard receives some."""
        target_writes, target_searches = len(self.acknowledged) + write_count, self.search_count + write_count
        wait_until(
            lambda: (
                any(job.done() for job in self._jobs)
                or (len(self.acknowledged) > target_writes and self.search_count > target_searches)
            )
        )
        for job in filter(Future.done, self._jobs):
            job.result()

    def _run_writes(self):
        for number in itertools.count():
            if self._stop.wait(0.01):
                return
            try:
                self._cluster.first_client.upsert("shop", [{"_id": str(number), "title": "fan", "price": number}])
                self.acknowledged[str(number)] = number
            except Unavailable:
                self.rejected_ids.add(str(number))

    def _run_searches(self):
        while not self._stop.wait(0.01):
            acknowledged = self.acknowledged.copy()
            assert acknowledged.items() <= get_prices(self._cluster.second_client).items()
            self.search_count += 1


@pytest.mark.slow
def test_killing_a_node_loses_no_write_and_fails_no_search(cluster):
    with create_temporary_index(cluster, KEYWORDS_ONLY, 3, 1), TrafficGenerator(cluster).run_in_background() as traffic:
        traffic.wait_for_progress()
        for label, lost_shard_id in (("b", 1), ("c", 2)):
            traffic.rejected_ids.clear()
            cluster.nodes.kill_node(label)
            traffic.wait_for_progress(60)
            assert {shard_of(id, 3) for id in traffic.rejected_ids} == {lost_shard_id}

            probe = next(id for number in itertools.count() if shard_of(id := f"probe{number}", 3) == lost_shard_id)
            cluster.nodes.start_node(label)
            restart_time = time.monotonic()
            wait_until(
                lambda id=probe: is_successful(lambda: cluster.first_client.upsert("shop", [{"_id": id, "price": 0}]))
            )
            print(f"writes resumed {time.monotonic() - restart_time:.1f} s after the node's return")
            wait_until(lambda: get_health_status(cluster) == "green")
            traffic.wait_for_progress(60)


def test_unresponsive_node_fails_no_search(cluster):
    with create_temporary_index(cluster, KEYWORDS_ONLY, 2, 1), TrafficGenerator(cluster).run_in_background() as traffic:
        wait_until(lambda: get_health_status(cluster) == "green")
        traffic.wait_for_progress()
        actors = [
            node_process
            for node_process in cluster.nodes.list_processes("c")
            if "ShardActor" in node_process.cmdline()[0]
        ]
        try:
            for process in actors:
                process.suspend()
            traffic.wait_for_progress(40)
            wait_until(lambda: get_health_status(cluster) == "yellow")
        finally:
            for process in actors:
                process.resume()
        traffic.wait_for_progress(40)
        assert not traffic.rejected_ids


@pytest.mark.slow
def test_write_waits_for_a_writer_that_answers_no_ping_for_seconds(cluster):
    with create_temporary_index(cluster, KEYWORDS_ONLY, 1, 0), ThreadPoolExecutor() as executor:
        cluster.first_client.upsert("shop", [{"_id": "a", "price": 1}])
        [[label]] = [shard.nodes for shard in cluster.first_client.describe_index("shop").shards]
        actors = [process for process in cluster.nodes.list_processes(label) if "ShardActor" in process.cmdline()[0]]
        try:
            for process in actors:
                process.suspend()
            write = executor.submit(cluster.first_client.upsert, "shop", [{"_id": "b", "price": 2}])
            assert not wait([write], timeout=7).done
        finally:
            for process in actors:
                process.resume()
        assert write.result().created == 1


@pytest.mark.slow
def test_writes_resume_if_reindex_crashes_in_its_last_step(cluster):
    with create_temporary_index(cluster, KEYWORDS_ONLY, 1, 0):
        with Engine(cluster.data_directory, ray=cluster.nodes.address) as crashing_engine:
            crashing_engine.get_index("shop").block_writes()
        assert cluster.first_client.upsert("shop", [{"_id": "a", "price": 1}]).created == 1


@pytest.mark.slow
def test_a_reindex_under_traffic_changes_the_shard_count(cluster):
    with create_temporary_index(cluster, KEYWORDS_ONLY, 1, 0), TrafficGenerator(cluster).run_in_background() as traffic:
        traffic.wait_for_progress()
        info = cluster.second_client.reindex("shop", {"settings": {"number_of_shards": 2, "number_of_replicas": 1}})
        assert [len(shard.nodes) for shard in info.shards] == [2, 2]
        traffic.wait_for_progress()
        assert not traffic.rejected_ids
        wait_until(lambda: len(list(cluster.data_directory.rglob("store.sqlite"))) == 4)


def test_unavailable_shard_fails_search_unless_partial_results_are_allowed(cluster):
    with create_temporary_index(cluster, KEYWORDS_ONLY, 3, 0):
        cluster.first_client.upsert("shop", [{"_id": str(number), "price": number} for number in range(30)])
        cluster.nodes.kill_node("c")
        with pytest.raises(Unavailable, match=r"shard 2 of \[shop\] on the node \[c\]"):
            cluster.second_client.search("shop", {})
        partial = cluster.second_client.search("shop", {"allow_partial_search_results": True})
        assert partial.missing_shards == (2,)
        assert partial.total == sum(shard_of(str(number), 3) != 2 for number in range(30))
        assert send_request(cluster.http, "GET", "/shop/_search").status == 503
        assert (
            send_request(cluster.http, "GET", "/shop/_search?allow_partial_search_results=true").json["_shards"][
                "failed"
            ]
            == 1
        )
        wait_until(lambda: get_health_status(cluster) == "red")
        cluster.nodes.start_node("c")
        wait_until(lambda: is_successful(lambda: cluster.second_client.search("shop", {})))
        assert len(get_prices(cluster.second_client)) == 30


@pytest.mark.slow
def test_after_a_lost_disk_a_backup_from_the_replicas_restores_everything(cluster, tmp_path):
    with create_temporary_index(cluster, KEYWORDS_ONLY, 2, 1):
        cluster.first_client.upsert("shop", [{"_id": str(number), "price": number} for number in range(30)])
        cluster.nodes.kill_node("b")
        shutil.rmtree(cluster.data_directory / "nodes" / "b")
        cluster.nodes.start_node("b")
        with pytest.raises(Unavailable):
            cluster.first_client.upsert("shop", [{"_id": str(number), "price": number} for number in range(30)])
        assert len(get_prices(cluster.second_client)) == 30
        cluster.second_client.backup("shop", backup := io.BytesIO())
        cluster.second_client.drop_index("shop")
        cluster.first_client.restore("shop", io.BytesIO(backup.getvalue()))
        assert (
            cluster.second_client.update("shop", [{"_id": str(number), "price": 1} for number in range(30)]).unchanged
            == 1
        )
    with Engine(tmp_path) as local_engine:
        assert local_engine.restore("shop", io.BytesIO(backup.getvalue())).documents == 30


def test_an_alias_swap_reaches_every_front_end_and_a_scroll_keeps_its_snapshot(cluster):
    first, second = cluster.first_client, cluster.second_client
    mappings = {"properties": {"title": {"type": "text"}, "v": {"type": "knn_vector", "dimension": 2}}}
    with create_temporary_index(cluster, {"mappings": mappings, "aliases": {"live": {}}}, 3, 1):
        second.upsert("live", [{"_id": str(row), "title": "quiet fan", "v": [row, 1]} for row in range(50)])
        body = {
            "query": {"knn": {"v": {"vector": [7, 1], "k": 1}}},
            "suggest": {"s": {"text": "quiat fan", "phrase": {"field": "title"}}},
        }
        response = second.search("live", body)
        assert (response.hits[0].id, response.suggest["s"][0].options[0].text) == ("7", "quiet fan")
        page, ids = second.open_scroll("live", {"size": 1, "sort": "_doc"}), []
        assert first.delete_by_query("live", {"query": {"match": {"title": "fan"}}}).deleted == 50
        while page.hits:
            ids += [hit.id for hit in page.hits]
            page = second.scroll(page.scroll_id)
        assert ids == [str(row) for row in range(50)]

        first.create_index("next", KEYWORDS_ONLY)
        first.update_aliases(
            [{"remove": {"index": "shop", "alias": "live"}}, {"add": {"index": "next", "alias": "live"}}]
        )
        assert second.describe_index("live").name == "next"
        first.drop_index("next")
        assert second.list_aliases() == {}


def test_a_scope_applies_on_every_replica(cluster):
    documents = [
        {"_id": str(number), "title": f"desk lamp {'zorblax' * (number % 2)}", "price": 5.0, "_vector": [1, number]}
        | {"tenant": "ab"[number % 2]}
        for number in range(12)
    ]
    filters = parse_filters({"term": {"tenant.keyword": "a"}})
    scope = KeyScope(name="a", indexes=("shop",), filter=filters, fields=FieldPatterns(hidden=("price",)))
    expected = [
        {key: value for key, value in document.items() if key not in ("price", "_vector")}
        for document in documents[::2]
    ]
    with (
        create_temporary_index(cluster, KEYWORDS_ONLY | {"embedding": {"dimensions": 2}}, 3, 1),
        Engine(cluster.data_directory, ray=cluster.nodes.address) as engine,
    ):
        scoped = ScopedEngine(engine, scope)
        with pytest.raises(PermissionDenied, match="does not fit"):
            scoped.search("shop", {})
        cluster.first_client.upsert("shop", documents)  # maps the tenant, which makes the cached schema stale
        for _ in range(2):  # replicas are used round-robin
            response = scoped.search("shop", "lamp zorblex", vector=[1, 0], explain=True)
            assert (response.total, response.corrected_text, response.alpha) == (6, None, 0.5)
            assert all("price" not in hit.source for hit in response.hits)
            assert list(scoped.export("shop")) == expected and scoped.describe_index("shop").documents == 6
        assert scoped.get("shop", "0") == {"title": "desk lamp ", "tenant": "a"}
        with pytest.raises(NotFound):
            scoped.get("shop", "1")
        page = scoped.open_scroll("shop", {"size": 4})
        assert (len(page.hits), len(scoped.scroll(page.scroll_id).hits)) == (4, 2)
