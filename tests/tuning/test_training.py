import io
import json
import subprocess
import sys
from base64 import b64encode

import numpy as np
import pytest
from support.judged_shop import DEFINITION, create_shop_index, generate_queries
from support.pickling_shards import PicklingShards
from support.trained_shop import judge_by_sales

from alphafuse import Engine, InvalidRequest
from alphafuse.examples.click_models import CLICK_MODELS
from alphafuse.examples.simulated_log import simulate_log
from alphafuse.fusion.tree_ensemble import predict_trees
from alphafuse.query.parsing import expand_short_form, parse_request
from alphafuse.search.hybrid.candidates import Candidates
from alphafuse.search.phases import search
from alphafuse.tuning.results import JudgedQuery, parse_judged_queries
from alphafuse.tuning.training import adapter, lambdamart
from alphafuse.tuning.training.folds import assign_folds, group_near_duplicates


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("training")) as engine:
        create_shop_index(engine)
        yield engine


@pytest.fixture(scope="module")
def training(shop):
    training = shop.train("shop", judge_by_sales(shop, 80))
    shop.save_profile("shop", "trained", training.profile)
    return training


def search_trained(engine, name="shop", **options):
    [query] = generate_queries(1, seed=3)
    options = {"vector": query["vector"], "ranking_profile": "trained", "size": 100} | options
    return engine.search(name, query["text"], **options)


def get_ids(response):
    return [hit.id for hit in response.hits]


def encode_array(values, dtype):
    return b64encode(np.array(values, dtype).tobytes()).decode()


@pytest.mark.parametrize("seed", range(3))
def test_the_trees_predict_what_lightgbm_does(seed, monkeypatch):
    monkeypatch.setattr(lambdamart, "_TREE_COUNT", 20)
    random = np.random.default_rng(seed)
    features = (random.normal(size=(60, 20, 5)) * [1, 1e-3, 1e12, 1, 1]).astype(np.float32)
    features[..., 3] = random.integers(-1, 2, (60, 20))
    grades = (features[..., 0] + features[..., 3] + random.normal(size=(60, 20))).clip(0).astype(float)
    features[random.random(features.shape) < 0.1] = np.nan
    examples = [lambdamart.TrainingExample(*pair, 1.0) for pair in zip(features, grades, strict=True)]
    booster = lambdamart.train_booster(examples, [0] * 5)
    trees = lambdamart.convert_trees(booster, list(range(5)))
    # Values at a threshold and just above it would show an error in its rounding to float32.
    boundaries = random.choice(trees.thresholds.ravel(), (2_000, 5))
    rows = np.concatenate([features.reshape(-1, 5), boundaries, np.nextafter(boundaries, np.float32(np.inf))])
    rows[np.abs(rows) < 1e-30] = 0  # as LightGBM reads them
    expected = booster.predict(lambdamart.replace_missing_values(rows), num_threads=1)
    assert np.ptp(expected) > 0.5
    assert predict_trees(trees, rows) == pytest.approx(expected, abs=1e-5)


def test_the_adapter_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    matrix, direction = random.normal(size=(2, 4, 4)) / 5
    queries, products, targets = random.normal(size=(3, 4)), random.normal(size=(6, 4)) / 9, random.random((3, 6))

    def compute_loss(matrix):
        adapted = queries + queries @ matrix
        logits = 20 * adapted / np.linalg.norm(adapted, axis=1, keepdims=True) @ products.T
        return -(targets * (logits - np.log(np.exp(logits).sum(1, keepdims=True)))).sum() / len(queries)

    slope = (compute_loss(matrix + 1e-6 * direction) - compute_loss(matrix - 1e-6 * direction)) / 2e-6
    assert (adapter.compute_gradient(matrix, queries, products, targets) * direction).sum() == pytest.approx(slope)


def test_near_duplicates_share_a_fold():
    variants = [
        ["red desk lamp", "Lamp, desk: RED", "red desk lamps"],
        ["cordless drill", "cordless drill 18v"],
        ["静音风扇", "静音风扇!"],
        *([text] for text in ("garden hose", "kettle", "wool socks", "tent", "office chair", "paint", "?")),
    ]
    queries = [
        JudgedQuery(text=text, grades={f"p{index}": 1}) for index, texts in enumerate(variants) for text in texts
    ]
    groups = group_near_duplicates(queries, None)
    assert groups.tolist() == [index for index, texts in enumerate(variants) for _ in texts]
    folds = assign_folds(groups, 5)
    assert len(set(zip(groups, folds, strict=True))) == len(variants) and np.ptp(np.bincount(folds)) <= 1
    paraphrases = np.eye(len(queries), dtype=np.float32)[[*range(len(queries) - 1), 0]]
    assert group_near_duplicates(queries, paraphrases)[-1] == 0


def test_the_ranker_wins_on_new_queries_through_live_searches(shop, training):
    assert (training.gain.outcome, training.kept, training.adapter_gain) == ("better", ("ranker",), None)
    assert max(training.importances, key=training.importances.get).endswith("value:sales")
    assert json.loads(json.dumps(training.profile)) == training.profile
    queries = judge_by_sales(shop, 20, seed=1)
    before, after = (
        shop.evaluate("shop", queries, ranking_profile=name).metrics["ndcg@10"] for name in ("", "trained")
    )
    assert after > before + 0.2
    assert after == pytest.approx(training.gain.after, abs=0.1)


def test_the_ranker_learns_from_clicks(shop):
    queries = parse_judged_queries(judged := judge_by_sales(shop, 80))
    evaluations = [shop.evaluate("shop", queries, hits=10, alpha=alpha) for alpha in (0.1, 0.5, 0.9)]
    rankings = [[result.ids for result in evaluation.per_query] for evaluation in evaluations]
    log = simulate_log(queries, rankings, 10_000, CLICK_MODELS["position-based"], 0)
    training = shop.train("shop", [query | {"grades": {}} for query in judged], clicks=log)
    assert training.gain.outcome == "better"
    assert max(training.importances, key=training.importances.get).endswith("value:sales")


def test_memorizing_repeated_queries_is_no_win(shop):
    queries = [query | {"text": query["text"] + suffix} for query in generate_queries(15) for suffix in ("", "!", " ?")]
    training = shop.train("shop", queries)
    assert training.groups <= 15
    assert (training.gain.outcome, training.kept) == ("inconclusive", ())
    assert "ranker" not in training.profile


def test_the_ranker_keeps_scores_matches_and_pages(shop, training):
    plain, trained = search_trained(shop, ranking_profile=""), search_trained(shop)
    assert get_ids(trained) != get_ids(plain) and sorted(get_ids(trained)) == sorted(get_ids(plain))
    assert [hit.score for hit in trained.hits] == pytest.approx([hit.score for hit in plain.hits], rel=1e-5)
    pages = [get_ids(search_trained(shop, size=4, from_=start)) for start in range(0, trained.total, 4)]
    assert [doc_id for page in pages for doc_id in page] == get_ids(trained)
    for options in ({"alpha": 0}, {"alpha": 1}, {"lexical": {"match_all": {}}}):
        assert search_trained(shop, **options).hits == search_trained(shop, ranking_profile="", **options).hits


def test_pruning_selects_the_window_that_exact_scores_do(shop, training, monkeypatch):
    queries = generate_queries(30, seed=4)
    shop.save_profile("shop", "narrow", {"ranker": training.profile["ranker"] | {"window": 5}, "hybrid": {"depth": 6}})
    pruned = shop.evaluate("shop", queries, hits=20, ranking_profile="narrow")
    monkeypatch.setattr(Candidates, "compute_competitive_matches", lambda self, _: self.compute_fused_matches())
    assert shop.evaluate("shop", queries, hits=20, ranking_profile="narrow") == pruned


def test_explain_shows_the_features_below_the_rules(shop, training):
    [hit] = search_trained(shop, size=1, explain=True, rules=[{"weight": 2}]).hits

    def flatten(node):
        return [node, *(descendant for child in node.details for descendant in flatten(child))]

    nodes = {node.description: node for node in flatten(hit.explanation)}
    assert 2 * nodes["reordered by the trained ranker"].value == pytest.approx(hit.score)
    assert [
        node.description.removesuffix(": no value") for node in nodes["predicted relevance"].details
    ] == training.profile["ranker"]["features"]
    assert nodes["value:sales"].value == hit.source["sales"]


def test_a_restored_and_sharded_index_ranks_alike(shop, training):
    backup, expected = io.BytesIO(), search_trained(shop, explain=True)
    shop.backup("shop", backup)
    backup.seek(0)
    shop.restore("copy", backup)
    shop.reindex("copy", {"settings": {"number_of_shards": 3}})
    [query] = generate_queries(1, seed=3)
    body = expand_short_form(query["text"], vector=query["vector"], ranking_profile="trained", size=100, explain=True)
    shards = PicklingShards([shard.get_snapshot() for shard in shop.get_index("copy").shards])
    actual = search(shards, parse_request(body), shop.models)
    assert get_ids(actual) == get_ids(expected)
    assert actual.hits[0].explanation.details[1] == expected.hits[0].explanation.details[1]

    # Without a field that the ranker reads, the profile keeps its model but does not apply it.
    properties = DEFINITION["mappings"]["properties"] | {"sales": {"type": "keyword"}}
    info = shop.reindex("copy", {"mappings": {"properties": properties}})
    assert info.profiles["trained"] == training.profile
    assert get_ids(search_trained(shop, "copy")) == get_ids(search_trained(shop, "copy", ranking_profile=""))


def test_tuning_a_trained_profile_keeps_its_ranker(shop, training):
    queries = judge_by_sales(shop, 1, seed=2)
    tuning = shop.tune("shop", queries, ranking_profile="trained")
    assert tuning.profile["ranker"] == training.profile["ranker"]
    expected = shop.evaluate("shop", queries, ranking_profile="trained", alpha=0.3).metrics["ndcg@10"]
    assert tuning.curve[30].value == pytest.approx(expected)


STUMP = {
    "features": ["value:sales"],
    "window": 10,
    "depth": 1,
    "split_features": encode_array([0], "<u2"),
    "thresholds": encode_array([20], "<f4"),
    "leaf_values": encode_array([0, 1], "<f4"),
}
ADAPTER = {
    "dimensions": 6,
    "rank": 1,
    "down": encode_array([0] * 6, "<f2"),
    "up": encode_array([0] * 6, "<f2"),
    "fingerprint": "",
}


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"ranker": STUMP | {"depth": 40}}, r"\[depth\] must be between"),
        ({"ranker": STUMP | {"window": 10**6}}, r"\[window\] must be between"),
        ({"ranker": STUMP | {"features": ["cosin"]}}, r"did you mean \[cosine\]"),
        ({"ranker": STUMP | {"features": ["value:title"]}}, r"reads the field \[title\]"),
        ({"ranker": STUMP | {"split_features": encode_array([1], "<u2")}}, "has the index 1"),
        ({"ranker": STUMP | {"thresholds": ""}}, r"\[thresholds\] has 0 bytes"),
        ({"ranker": STUMP | {"thresholds": "not base64"}}, "base64"),
        ({"ranker": STUMP | {"leaf_values": encode_array([0, np.nan], "<f4")}}, "finite"),
        ({"ranker": STUMP | {"leaf_values": encode_array([0] * 2_002, "<f4")}}, "too many trees"),
        ({"ranker": STUMP | {"fingerprint": "other"}}, r"fingerprint \[other\]"),
        ({"query_adapter": ADAPTER | {"up": encode_array([np.inf] * 6, "<f2")}}, "finite"),
        ({"query_adapter": ADAPTER | {"dimensions": 3, "rank": 2}}, "has 3 dimensions"),
    ],
)
def test_invalid_models_are_rejected(shop, profile, message):
    with pytest.raises(InvalidRequest, match=message):
        shop.save_profile("shop", "invalid", profile)
    assert "invalid" not in shop.describe_index("shop").profiles


def test_the_features_of_a_field_are_its_own_bm25_and_an_exact_code_stays_first(engine):
    properties = {name: {"type": "text", "analyzer": "product"} for name in ("title", "notes", "sku")}
    engine.create_index(
        "shop", {"mappings": {"properties": properties | {"sales": {"type": "long"}}}, "embedding": False}
    )
    engine.upsert("shop", [{"_id": "fan", "title": "quiet desk fan", "notes": "a fan", "sku": "TF-410", "sales": 1}])
    engine.upsert("shop", [{"_id": "cover", "title": "cover", "notes": "for the TF-410 fan", "sales": 99}])
    features = ["value:sales", "bm25:title", "coverage:notes", "relative_bm25:title"]
    engine.save_profile(
        "shop", "stump", {"ranker": STUMP | {"features": features}, "hybrid": {"min_relevance": 0}}, default=True
    )
    assert get_ids(engine.search("shop", "TF-410")) == ["fan", "cover"]
    cover, fan = engine.search("shop", "quiet fan", explain=True).hits
    idfs = np.log1p(np.array([1.5 / 1.5, 0.5 / 2.5]))
    x = 1 / (1.2 * (0.25 + 0.75 * 3 / 2))
    expected = [1, idfs.sum() * x / (1 + x), idfs[1] / idfs.sum(), 1]
    assert [node.value for node in fan.explanation.details[1].details] == pytest.approx(expected)
    assert [node.value for node in cover.explanation.details[1].details] == pytest.approx([99, 0, expected[2], 0])


def test_the_ranker_orders_products_with_equal_scores(engine):
    engine.create_index("shop", DEFINITION | {"embedding": False})
    engine.upsert("shop", [{"_id": str(sales), "title": "fan", "sales": sales} for sales in (*range(1, 30, 3), 0, 99)])
    engine.save_profile("shop", "stump", {"ranker": STUMP}, default=True)
    expected = [
        "22",
        "25",
        "28",
        "1",
        "4",
        "7",
        "10",
        "13",
        "16",
        "19",
        "0",
        "99",
    ]  # the last two are beyond the window
    assert get_ids(engine.search("shop", "fan", size=20, rules=[{"weight": 3}])) == expected


def test_the_adapter_learns_a_shift_in_meaning_and_is_tied_to_the_model(engine):
    """Whatever the shoppers search for, they want its outdoor version, which the text does not say."""
    nouns = "lamp chair table kettle speaker heater fan rug clock mirror sofa oven camera blanket shower sink bench "
    nouns = f"{nouns} fridge television toilet bed curtain thermometer socket bin shelf cushion candle".split()
    documents = [
        {"_id": f"{style} {noun}", "title": f"{style} {noun}"}
        for noun in nouns
        for style in ("outdoor", "small", "white")
    ]
    engine.create_index("shop")
    engine.upsert("shop", documents)
    training = engine.train("shop", [{"text": noun, "grades": {f"outdoor {noun}": 1}} for noun in nouns[1:]], alpha=1)
    assert training.kept == ("query_adapter",)
    engine.save_profile("shop", "trained", training.profile, default=True)
    [hit] = engine.search("shop", "lamp", size=1, explain=True).hits
    assert hit.id == "outdoor lamp" and "trained query adapter" in repr(hit.explanation)
    vector = [1.0] * 384
    assert (
        engine.search("shop", "lamp", vector=vector).hits
        == engine.search("shop", "lamp", vector=vector, alpha=1, ranking_profile="").hits
    )
    engine.create_index("other", {"embedding": {"dimensions": 384}})
    with pytest.raises(InvalidRequest, match="train the profile again"):
        engine.save_profile("other", "trained", training.profile)


def test_serving_does_not_import_lightgbm():
    script = "import sys, alphafuse.engine.engine; sys.exit('lightgbm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
