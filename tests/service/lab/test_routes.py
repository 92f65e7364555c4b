"""The lab's routes: the layout, score components, and error locations."""

from importlib.resources import files

import orjson
import pytest
from support.servers import KEYWORDS_ONLY

from alphafuse.ingest import read_catalogue
from alphafuse.service.http.endpoint import Request
from alphafuse.service.lab.search import compare_rankings, describe_index


def call_handler(handler, engine, **body):
    return handler(Request(engine, None, None, None, {"index": "shop"}, {}, orjson.dumps(body)))


@pytest.fixture
def shop(engine):
    engine.create_index("shop", KEYWORDS_ONLY)
    titles = ["quiet fan", "loud floor fan", "fan with a long name"]
    engine.upsert("shop", [{"_id": title, "title": title, "brand": "Gale", "price": 20.0} for title in titles])
    return engine


def get_layout_summary(engine):
    layout = call_handler(describe_index, engine)["layout"]
    assert call_handler(compare_rankings, engine, text="fan 风扇", layout=layout)["rules_error"] is None
    return layout["title"], layout["snippet"], [facet["label"] for facet in layout["facets"]]


def test_columns_report_price_constraints(shop):
    layout = call_handler(describe_index, shop)["layout"]
    column = call_handler(compare_rankings, shop, text="fan between 10 and 1,500", layout=layout)["lexical"]
    assert (column["total"], column["constraints"]) == (3, ["price ≥ 10 and ≤ 1,500"])


def test_the_layout_of_the_example_catalogue(engine):
    catalogue = read_catalogue([files("alphafuse.examples") / "catalogue.jsonl"])
    engine.create_index("shop", catalogue.definition | {"embedding": False})
    engine.upsert("shop", catalogue.documents())
    assert get_layout_summary(engine) == ("title", "description", ["category", "brand", "in_stock", "price"])
    assert (
        call_handler(compare_rankings, engine, text="fan", rules=call_handler(describe_index, engine)["example_rules"])[
            "rules_error"
        ]
        is None
    )


@pytest.mark.parametrize(
    ("product", "expected"),
    [
        (
            lambda n: {"货号": f"A{n}", "商品名称": f"风扇{n}号", "品牌": "甲乙丙"[n % 3], "价格": n * 9.5},
            ("商品名称", None, ["品牌", "价格"]),
        ),
        (
            lambda n: {"a": f"fan {n}", "b": f"a longer text on fan {n}", "c": {"d": ["x", "xy"[n % 2]]}, "e": 7},
            ("a", "b", ["c.d"]),
        ),
        (lambda n: {"count": str(n) if n % 2 else None, "flag": n % 2 == 0}, ("count", None, ["flag"])),
        (lambda n: {"weight": n}, (None, None, ["weight"])),
        (lambda n: {}, (None, None, [])),
    ],
)
def test_the_layout_of_other_schemas(engine, product, expected):
    engine.create_index("shop", {"embedding": False})
    assert get_layout_summary(engine) == (None, None, [])
    engine.upsert("shop", [{"_id": str(n), **product(n)} for n in range(40)])
    assert get_layout_summary(engine) == expected


def test_profile_affects_only_final_column_and_components_sum_to_score(shop):
    pin = {"query": "fan", "pinned": ["fan with a long name"]}
    shop.save_profile("shop", "low", {"hybrid": {"exponent": 3}, "rules": [{"weight": 0.5}], "curations": [pin]})
    response = call_handler(compare_rankings, shop, text="fan", profile="low")
    search_hits = shop.search("shop", "fan", ranking_profile="low").hits
    assert [(hit["id"], hit["score"]) for hit in response["final"]["hits"]] == [
        (hit.id, hit.score) for hit in search_hits
    ]
    for hit in response["final"]["hits"]:
        assert hit["parts"] == pytest.approx({"lexical": 2 * hit["score"], "dense": 0, "rules": -hit["score"]})
    assert (response["lexical"]["hits"][0]["id"], response["lexical"]["hits"][0]["score"]) == ("quiet fan", 1)


def test_tunable_parameter_uses_its_start_value(shop):
    response = call_handler(compare_rankings, shop, text="fan", rules='[{"weight": {"tune": [1, 5], "start": 3}}]')
    assert response["final"]["hits"][0]["score"] == 3


@pytest.mark.parametrize(
    "rules",
    [
        '[\n  {"weight": 1}\n  ^{"weight": 2}]',
        '[{"weight": 1}, // "weight"\n {^"weight": "heavy"}]',
        '{"functions": [{"weight": 1},\n {^"wieght": 2}]}',
        'GET /shop/_search\n{"query": {"function_score": {"functions": [{"weight": 1},\n{^"weight": []}]}}}',
        '[{"field_value_factor": {"field": ^"prise"}}]',
        '[/* "title" */ {"field_value_factor": {"field": ^"title"}}]',
        '[{"script_score": {"script": """\n  double a = 1;\n  return ^nope;"""}}]',
        '[{"script_score": {"script": "String s = \\"\\u98ce扇\\";\\n return ^nope;"}}]',
        '[{"script_score": {"script": "1"}},\n {"script_score": {"script": {"source": "int a = 1;\n a + ^nope"}}}]',
        '[{"script_score": {"script": "1"}},\n {"script_score": {"script": "^doc[\'prise\'].value"}}, {"weight": 2}]',
        '{"functions": [{"script_score": {"script": "1"}},\n {"script_score": {"script": ^"-1"}}]}',
        '[{"filter": {"exists": {"field": "title"}}, "weight": 2},\n {"field_value_factor": {"field": ^"title"}}]',
    ],
)
def test_rules_error_has_line_and_column(shop, rules):
    *preceding_lines, line = rules.partition("^")[0].split("\n")
    response = call_handler(compare_rankings, shop, text="fan", rules=rules.replace("^", ""))
    error = response["rules_error"]
    assert (error.get("line"), error.get("column")) == (len(preceding_lines) + 1, len(line) + 1), error
    assert response["final"]["total"] == 3
