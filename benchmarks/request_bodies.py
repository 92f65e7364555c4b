"""The shop's ranking rules (popularity, price and category), in each form that an engine needs them."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Array = NDArray[Any]

INDEX = "amazon"
DEPTH = 100
PAGE_SIZE = 10
ORIGIN, SCALE, CATEGORY, CATEGORY_WEIGHT = 1000.0, 2000.0, "appliances", 1.5

_SCRIPT = """
    double popularity = doc['rating_count'].size() == 0 ? 0 : Math.log10(1 + doc['rating_count'].value);
    double price = doc['price'].size() == 0
        ? 1 : decayNumericGauss(params.origin, params.scale, params.offset, params.decay, doc['price'].value);
    double category = doc['main_category'].value == params.category ? params.weight : 0;
    return _score * (popularity + price + category);
"""
FACETS = {
    "category": {"terms": {"field": "main_category"}},
    "sub_category": {"terms": {"field": "sub_category"}},
    "price": {"range": {"field": "price", "ranges": [{"to": 500}, {"from": 500, "to": 2000}, {"from": 2000}]}},
}


def build_match_query(text: str) -> Json:
    return {"match": {"title": text}}


def build_hybrid_query(text: str, **options: Any) -> Json:
    return {"hybrid": {"text": text, **options}}


def add_rules(query: Json, score_mode: str = "sum", boost_mode: str = "multiply", origin: float = ORIGIN) -> Json:
    functions = [
        {"field_value_factor": {"field": "rating_count", "modifier": "log1p", "missing": 0}},
        {"gauss": {"price": {"origin": origin, "scale": SCALE}}},
        {"filter": {"term": {"main_category": CATEGORY}}, "weight": CATEGORY_WEIGHT},
    ]
    modes = {"score_mode": score_mode, "boost_mode": boost_mode}
    return {"function_score": {"query": query, "functions": functions, **modes}}


def get_unique_origin(text: str) -> float:
    """Return a decay origin unique to this query, to bypass the function value cache."""
    return ORIGIN + crc32(text.encode()) / 2**32


def build_match_rules_body(text: str) -> Json:
    return {"query": add_rules(build_match_query(text))}


def build_hybrid_rules_body(text: str) -> Json:
    return {"query": add_rules(build_hybrid_query(text))}


def add_script(query: Json, origin: float = ORIGIN) -> Json:
    """Produces the same scores as `add_rules`."""
    decay = {"origin": origin, "scale": SCALE, "offset": 0.0, "decay": 0.5}
    params = {**decay, "category": CATEGORY, "weight": CATEGORY_WEIGHT}
    return {"script_score": {"query": query, "script": {"source": _SCRIPT, "params": params}}}


def build_full_page_body(text: str) -> Json:
    query = add_rules(build_hybrid_query(text, filter={"range": {"price": {"lte": 5000}}}))
    return {"query": query, "aggs": FACETS, "highlight": {"fields": {"title": {}}}, "size": 24}


class NumpyRules:
    """The rules in NumPy, for the engines that have none."""

    def __init__(self, documents: Sequence[Json]) -> None:
        self.popularity = np.array([document.get("rating_count") or 0 for document in documents], float)
        self.prices = np.array([document.get("price") for document in documents], float)
        self.in_category = np.array([document["main_category"] == CATEGORY for document in documents])

    def evaluate_functions(self, rows: Array) -> list[tuple[Any, float, Any]]:
        """Return (values, weight, mask of the rows that it applies to) for each rule."""
        return [
            (np.log10(1 + self.popularity[rows]), 1.0, True),
            (np.fmin(0.5 ** (((self.prices[rows] - ORIGIN) / SCALE) ** 2), 1), 1.0, True),
            (1.0, CATEGORY_WEIGHT, self.in_category[rows]),
        ]

    def select_top_rows(self, rows: Array, scores: Array) -> list[int]:
        factors = sum(values * weight * applies for values, weight, applies in self.evaluate_functions(rows))
        return rows[np.argsort(-scores * factors)[:PAGE_SIZE]].tolist()


def build_price_filter(prices: Array, selectivity: float) -> tuple[Json, Array]:
    """Return a filter that matches about `selectivity` of the products, and the mask of its matches."""
    min_price = float(np.quantile(np.nan_to_num(prices), 1 - selectivity))
    return {"range": {"price": {"gte": min_price}}}, prices >= min_price
