import importlib.util
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support.judged_shop import create_shop_index, generate_queries
from support.logged_shop import build_event
from support.pickling_shards import PicklingShards

from alphafuse import AlreadyExists, Conflict, Engine, InvalidRequest, NotFound
from alphafuse.query.parsing import expand_short_form, parse_request
from alphafuse.query_log.confidence import compute_confidence_interval
from alphafuse.search.experiments import serve_search

PROFILES = {
    "lexical": {"hybrid": {"alpha": 0}},
    "dense": {"hybrid": {"alpha": 0.9, "depth": 120}},
}
BY_PRICE = {
    "cheap": {
        "rules": {"functions": [{"script_score": {"script": "1 / doc['price'].value"}}], "boost_mode": "replace"}
    },
    "costly": {"rules": {"functions": [{"field_value_factor": {"field": "price"}}], "boost_mode": "replace"}},
}
BRANDS = {"brands": {"terms": {"field": "brand"}}}


@pytest.fixture(scope="module", params=[1, 3])
def interleaved(request, tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("interleaved"), query_log=True) as engine:
        create_shop_index(engine, 300)
        engine.reindex("shop", {"settings": {"number_of_shards": request.param}})
        for name, profile in PROFILES.items():
            engine.save_profile("shop", name, profile)
        engine.start_experiment("shop", "test", profiles=list(PROFILES))
        yield engine


@pytest.fixture
def priced(shop):
    for name, profile in BY_PRICE.items():
        shop.save_profile("shop", name, profile)
    return shop


def search_shop(engine, query, **options):
    return engine.search("shop", query["text"], vector=query["vector"], **{"client_id": "a"} | options)


def get_ids(response):
    return [hit.id for hit in response.hits]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"collapse": "sales"},
        {"sort": [{"sales": "desc"}]},
        {"sort": ["_score", "_id"]},
        {"post_filter": {"term": {"brand": "Acme"}}},
        {"min_score": 0.5},
    ],
)
def test_pages_totals_and_facets_are_those_of_one_list(interleaved, options):
    for query in generate_queries(2):
        unpaged = search_shop(interleaved, query, size=300, aggs=BRANDS, breakdown=True, **options)
        singles = {
            name: search_shop(interleaved, query, size=300, ranking_profile=name, **options) for name in PROFILES
        }
        assert (unpaged.experiment, unpaged.ranking_profile) == ("test", None)
        assert len(set(get_ids(unpaged))) == len(unpaged.hits) > 0
        if "collapse" in options:
            assert sorted(hit.collapse_key for hit in unpaged.hits) == [0, 1, 16, 81]
        else:
            assert set(get_ids(unpaged)) == {hit.id for single in singles.values() for hit in single.hits}
            assert unpaged.total == len(unpaged.hits)
        if not options:
            buckets = unpaged.aggregations["brands"]["buckets"]
            assert unpaged.total > 100
            assert {item["key"]: item["doc_count"] for item in buckets} == Counter(
                hit.source["brand"] for hit in unpaged.hits
            )
        if options.get("sort") == [{"sales": "desc"}]:
            assert [hit.source["sales"] for hit in unpaged.hits] == sorted(
                (hit.sort[0] for hit in unpaged.hits), reverse=True
            )
            assert not any(hit.ranking_profile for hit in unpaged.hits)
        for hit in filter(lambda hit: hit.ranking_profile, unpaged.hits):
            assert (hit.id, hit.score) in [(item.id, item.score) for item in singles[hit.ranking_profile].hits]
        assert not any(hit.pinned for hit in unpaged.hits)
        size = 3 if "collapse" in options else 33
        for start in range(0, len(unpaged.hits), size):
            page = search_shop(interleaved, query, from_=start, size=size, aggs=BRANDS, breakdown=True, **options)
            assert (page.total, page.aggregations) == (unpaged.total, unpaged.aggregations)
            assert page.hits == unpaged.hits[start : start + size]
        counts = search_shop(interleaved, query, size=0, aggs=BRANDS, **options)
        assert (counts.total, counts.aggregations) == (unpaged.total, unpaged.aggregations)


def test_a_cursor_pages_through_the_draft_and_beyond(interleaved):
    [query], options, hit_ids, cursor = generate_queries(1), {"sort": ["_score", "_id"]}, [], ()
    while hits := search_shop(interleaved, query, size=40, search_after=cursor, **options).hits:
        hit_ids, cursor = hit_ids + [hit.id for hit in hits], hits[-1].sort
    assert hit_ids == get_ids(search_shop(interleaved, query, size=300, **options))


def test_remote_shards_give_the_same_draft(interleaved):
    [query] = generate_queries(1)
    request = parse_request(expand_short_form(query["text"], vector=query["vector"], aggs=BRANDS, breakdown=True))
    shards = PicklingShards([shard.get_snapshot() for shard in interleaved.get_index("shop").shards])
    remote, local = (
        serve_search(shards, request, interleaved.models, runs_experiments=True),
        interleaved.search("shop", request),
    )
    assert (remote.hits, remote.total, remote.aggregations) == (local.hits, local.total, local.aggregations)
    assert any(hit.ranking_profile for hit in remote.hits)


def test_each_round_has_both_teams_best_remaining_hits(interleaved):
    first_teams = set()
    for index, query in enumerate(generate_queries(10)):
        hits = search_shop(interleaved, query, size=12, client_id=str(index), explain=True).hits
        rankings = {name: get_ids(search_shop(interleaved, query, size=12, ranking_profile=name)) for name in PROFILES}
        position = 0
        while position < 10:
            previous_ids = [hit.id for hit in hits[:position]]
            best = {next(item for item in ids if item not in previous_ids): name for name, ids in rankings.items()}
            expected = best if len(best) == 2 else dict.fromkeys(best)
            assert {hit.id: hit.ranking_profile for hit in hits[position : position + len(best)]} == expected
            position += len(best)
        assert [hit.explanation.value for hit in hits] == [hit.score for hit in hits]
        first_teams.add(hits[0].ranking_profile)
    assert first_teams >= set(PROFILES)


def test_the_pins_and_hidden_products_of_both_profiles_hold(priced):
    priced.save_profile("shop", "cheap", BY_PRICE["cheap"] | {"curations": [{"query": "fan", "hidden": ["p3"]}]})
    priced.save_profile("shop", "costly", BY_PRICE["costly"] | {"curations": [{"query": "fan", "pinned": ["p5"]}]})
    priced.start_experiment("shop", "test", ["cheap", "costly"])
    for client_id in "abcd":
        pin, *others = priced.search("shop", "fan", client_id=client_id, min_lexical=0).hits
        assert (pin.id, pin.pinned, pin.ranking_profile) == ("p5", True, None)
        assert {hit.id: hit.ranking_profile for hit in others} == {"p0": "cheap", "p2": "costly", "p1": None}
    category = priced.search("shop", {"query": {"hybrid": {"filter": {"term": {"category": "Home"}}}}})
    assert {hit.id: hit.ranking_profile for hit in category.hits} == {"p4": "cheap", "p5": "costly"}


def click_product(engine, client_id, product, action="click"):
    response = engine.search("shop", "fan", client_id=client_id, min_lexical=0)
    engine.record_events("shop", [build_event(response.query_id, product, action)])
    return response


@pytest.mark.parametrize("method", ["interleave", "split"])
def test_the_better_profile_wins_and_the_report_is_kept(priced, tmp_path, method):
    started = priced.start_experiment("shop", "test", ["costly", "cheap"], method=method)
    assert (started.winner, started.searches, started.low, started.high) == (None, 0, -1, 1)
    priced.close()
    with Engine(tmp_path / "data", query_log=True) as engine:
        responses = [click_product(engine, f"client {index % 60}", "p0") for index in range(120)]
        assert [response.hits for response in responses[:60]] == [response.hits for response in responses[60:]]
        expected_profiles = set(BY_PRICE) if method == "split" else {None}
        assert {response.ranking_profile for response in responses} == expected_profiles
        report = engine.get_experiment("shop", "test")
        assert (report.winner, report.searches, report.clients) == ("cheap", 120, 60)
        assert 0 < report.low < report.difference == (0.75 if method == "split" else 1)
        assert [result.score for result in report.results] == [0.25 if method == "split" else 0, 1]
        assert [point.searches for point in report.history] == list(range(0, 121, 3))
        final = engine.stop_experiment("shop", "test")
        assert engine.search("shop", "fan", client_id="a").experiment is None
        engine.forget_client("shop", "client 0")
        assert final.stopped_at and final.history == report.history
        assert engine.list_experiments("shop") == [final] == [engine.stop_experiment("shop", "test")]


def test_one_client_is_one_vote_and_only_the_chosen_action_counts(priced):
    priced.start_experiment("shop", "test", ["costly", "cheap"], action="purchase")
    for index in range(40):
        click_product(priced, "bot", "p3", "purchase")
        click_product(priced, None, "p3", "purchase")
        click_product(priced, f"client {index}", "p3")
    report = priced.get_experiment("shop", "test")
    assert (report.winner, report.results[0].searches, report.results[0].clients) == (None, 80, 2)


def test_only_hybrid_searches_that_name_no_profile_take_part(priced, tmp_path):
    priced.start_experiment("shop", "test", ["costly", "cheap"], method="split")
    for options in ({"ranking_profile": "cheap"}, {"ranking_profile": ""}, {"log": False}, {"client_id": None}):
        assert priced.search("shop", "fan", **{"client_id": "a"} | options).experiment is None
    assert priced.search("shop", {"query": {"match": {"title": "fan"}}, "client_id": "a"}).experiment is None
    priced.reindex("shop", {"settings": {"number_of_shards": 2}})
    assert priced.search("shop", "fan", client_id="a").experiment == "test"
    assert priced.get_experiment("shop", "test").searches == 1  # also writes the buffered search, for other engines
    with Engine(tmp_path / "data", read_only=True) as unlogged:
        assert unlogged.search("shop", "fan", client_id="a").experiment is None
        assert unlogged.get_experiment("shop", "test").searches == 1


def test_invalid_experiments_are_rejected(priced, tmp_path):
    for profiles, error in (("ab", InvalidRequest), (["cheap"] * 2, InvalidRequest), (["cheap", "other"], NotFound)):
        with pytest.raises(error, match="profile"):
            priced.start_experiment("shop", "test", profiles)
    priced.start_experiment("shop", "test", list(BY_PRICE))
    with pytest.raises(AlreadyExists):
        priced.start_experiment("shop", "test", list(BY_PRICE))
    with pytest.raises(InvalidRequest, match=r"stop \[test\] first"):
        priced.start_experiment("shop", "second", list(BY_PRICE))
    with pytest.raises(InvalidRequest, match=r"running experiment \[test\]"):
        priced.delete_profile("shop", "cheap")
    with pytest.raises(NotFound, match=r"did you mean \[test\]"):
        priced.get_experiment("shop", "tests")
    with Engine(tmp_path / "data", read_only=True) as unlogged, pytest.raises(Conflict, match="--query-log"):
        unlogged.start_experiment("shop", "second", list(BY_PRICE))


def test_the_interval_covers_the_mean_at_every_sample_size():
    rng = np.random.default_rng(0)
    miss_count = 0
    for _ in range(60):
        values = rng.choice([-1.0, 0.0, 1.0], 1000, p=[0.2, 0.3, 0.5])
        intervals = [compute_confidence_interval(values[:size]) for size in np.geomspace(1, 1000, 25, dtype=int)]
        miss_count += not all(low <= 0.3 <= high for low, high in intervals)
        assert intervals[-1][1] - intervals[-1][0] < 0.2
    assert miss_count <= 3


@pytest.mark.parametrize("method", ["interleave", "split"])
def test_simulated_experiments_find_only_real_differences(method):
    path = Path(__file__).parents[2] / "benchmarks" / "simulated_experiments.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(simulation := importlib.util.module_from_spec(spec))
    rng, products = random.Random(0), list("abcdefghijkl")
    rankings = [(rng.sample(products, 10), products[:10]) for _ in range(20)]
    equal = [simulation.SimulatedQuery(pair, {}, 0.5) for pair in rankings]
    assert sum(simulation.simulate_experiment(equal, method, 1000, 100, seed) is not None for seed in range(20)) <= 1
    unequal = [simulation.SimulatedQuery(pair, {"a": 0.9, "b": 0.9}, 0.05) for pair in rankings]
    assert simulation.simulate_experiment(unequal, method, 2000, 1000, 0)[0] == 1
