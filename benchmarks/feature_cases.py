"""A search body for each feature, as a function of a shopper's query."""

import random
from collections.abc import Callable
from itertools import count, islice
from typing import Any
from zlib import crc32

import numpy as np

from .catalogues import Catalogue
from .request_bodies import (
    FACETS,
    Json,
    add_rules,
    add_script,
    build_full_page_body,
    build_hybrid_query,
    build_match_query,
    build_price_filter,
)

Case = Callable[[str], Json]

_FIELDS = ["title^3", "sub_category.text", "categories.text"]
_PRICE_FILTER = {"range": {"price": {"lte": 500}}}
_GEO_ORIGIN = {"lat": 19.0, "lon": 73.0}
_FUNCTIONS = {
    "weight": {"filter": _PRICE_FILTER, "weight": 2},
    "field_value_factor": {"field_value_factor": {"field": "rating_count", "modifier": "log1p", "missing": 0}},
    **{curve: {curve: {"price": {"origin": 1000, "scale": 2000}}} for curve in ("gauss", "exp", "linear")},
    "gauss on a date": {"gauss": {"listed": {"origin": "2024-06-01", "scale": "90d"}}},
    "gauss on a geo point": {"gauss": {"warehouse": {"origin": _GEO_ORIGIN, "scale": "500km"}}},
    "random_score": {"random_score": {"seed": 1, "field": "_seq_no"}},
    "script_score": {"script_score": {"script": "doc['rating'].size() == 0 ? _score : Math.sqrt(doc['rating'].value)"}},
}
_REQUEST_OPTIONS: dict[str, Json] = {
    "terms facet": {"aggs": {"facet": {"terms": {"field": "categories"}}}},
    "terms facet on unique values": {"aggs": {"facet": {"terms": {"field": "title.keyword"}}}},
    "range facet": {"aggs": {"facet": FACETS["price"]}},
    "histogram facet": {"aggs": {"facet": {"histogram": {"field": "rating", "interval": 0.5}}}},
    "stats facet": {"aggs": {"facet": {"stats": {"field": "price"}}}},
    "filter facet": {"aggs": {"facet": {"filter": _PRICE_FILTER, "aggs": {"inner": FACETS["category"]}}}},
    "post_filter": {"post_filter": _PRICE_FILTER, "aggs": FACETS},
    "sort by a number": {"sort": [{"price": "asc"}]},
    "sort by a keyword": {"sort": ["title.keyword"]},
    "sort by distance": {"sort": [{"_geo_distance": {"warehouse": _GEO_ORIGIN}}]},
    "search_after": {"sort": [{"price": "asc"}, "_id"], "search_after": [500, "B"]},
    "collapse": {"collapse": {"field": "sub_category"}},
}


def build_search_cases(catalogue: Catalogue, english: list[str], chinese: list[str]) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for name, query in (_build_query_cases(catalogue) | _build_hybrid_cases(catalogue, english, chinese)).items():
        cases[name] = lambda text, query=query: {"query": query(text)}
    max_boosts = count(10**6)  # unique per search, to bypass the function value cache
    for name, function in _FUNCTIONS.items():
        cases[f"{name} over all products"] = lambda _, function=function: {
            "query": {"function_score": {"functions": [function], "max_boost": next(max_boosts)}}
        }
    for name, options in _REQUEST_OPTIONS.items():
        cases[f"{name} over all products"] = lambda _, options=options: options
    extras = {"highlight": {"fields": {"title": {}}}, "explain": True, "from": 150, "_source": ["title"]}
    for key, value in extras.items():
        cases[f"hybrid, {key}"] = lambda text, options={key: value}: {
            "query": add_rules(build_hybrid_query(text)),
            **options,
        }
    for name in ("post_filter", "sort by a number", "collapse"):
        cases[f"hybrid, {name}"] = lambda text, options=_REQUEST_OPTIONS[name]: {
            "query": add_rules(build_hybrid_query(text)),
            **options,
        }
    return cases | {"hybrid, a full page": build_full_page_body}


def _build_query_cases(catalogue: Catalogue) -> dict[str, Case]:
    ids = [document["_id"] for document in islice(catalogue.iter_documents(), 100)]
    return {
        "match_all": lambda _: {"match_all": {}},
        "match": build_match_query,
        "match, all words": lambda text: {"match": {"title": {"query": text, "operator": "and"}}},
        "match, fuzzy": lambda text: {"match": {"title": {"query": text, "fuzziness": "AUTO"}}},
        "match_phrase": lambda text: {"match_phrase": {"title": text}},
        "match_bool_prefix": lambda text: {"match_bool_prefix": {"title": text[:-1]}},
        **{
            f"multi_match, {match_type}": lambda text, match_type=match_type: {
                "multi_match": {"query": text, "fields": _FIELDS, "type": match_type}
            }
            for match_type in ("best_fields", "most_fields", "cross_fields", "phrase")
        },
        "more_like_this": lambda _: {
            "more_like_this": {"like": {"_id": ids[0]}, "fields": ["title"], "min_term_freq": 1}
        },
        "bool": lambda text: {
            "bool": {"must": build_match_query(text), "should": build_match_query("black"), "must_not": _PRICE_FILTER}
        },
        "dis_max": lambda text: {"dis_max": {"queries": [build_match_query(text), build_match_query("black")]}},
        "boosting": lambda text: {
            "boosting": {"positive": build_match_query(text), "negative": _PRICE_FILTER, "negative_boost": 0.5}
        },
        "constant_score": lambda text: {"constant_score": {"filter": build_match_query(text)}},
        "function_score": lambda text: add_rules(build_match_query(text)),
        "script_score": lambda text: add_script(build_match_query(text)),
        "term": lambda _: {"term": {"main_category": "appliances"}},
        "terms": lambda text: {"terms": {"categories": ["All Appliances", "Headphones", text]}},
        "range": lambda text: {"range": {"price": {"lte": 500 + _hash_text(text) % 1000}}},
        "range, date math": lambda text: {"range": {"listed": {"gte": f"2024-06-01||-{_hash_text(text) % 300}d"}}},
        "exists": lambda _: {"exists": {"field": "rating"}},
        "ids": lambda _: {"ids": {"values": ids}},
        "prefix": lambda text: {"prefix": {"title": text[:3]}},
        "wildcard": lambda text: {"wildcard": {"title": f"*{text[1:4]}*"}},
        "geo_distance": lambda text: {
            "geo_distance": {"warehouse": _GEO_ORIGIN, "distance": f"{100 + _hash_text(text) % 300}km"}
        },
    }


def _build_hybrid_cases(catalogue: Catalogue, english: list[str], chinese: list[str]) -> dict[str, Case]:
    prices, counter = np.array([document.get("price") for document in catalogue.iter_documents()], float), count()
    settings: dict[str, dict[str, Any]] = {
        "alpha 0": {"alpha": 0},
        "alpha 1": {"alpha": 1},
        "rrf": {"method": "rrf"},
        "z_score": {"normalization": "z_score"},
        "min_lexical 0": {"min_lexical": 0},
        "depth 1,000": {"depth": 1000},
        "rerank": {"rerank": {"window": 10}},
        **{
            f"a {selectivity:.2%} filter": {"filter": build_price_filter(prices, selectivity)[0]}
            for selectivity in (0.5, 0.1, 0.01, 0.0001)
        },
    }

    def make_long_text(text: str) -> str:
        return " ".join(random.Random(text).sample(english, 25))

    def choose_chinese_text(text: str) -> str:
        return chinese[_hash_text(text) % len(chinese)]

    first_id = next(catalogue.iter_documents())["_id"]
    return {
        "match, 60 words": lambda text: build_match_query(make_long_text(text)),
        "match, Chinese": lambda text: {"match": {"chinese_title": choose_chinese_text(text)}},
        "hybrid": build_hybrid_query,
        "hybrid, rules": lambda text: add_rules(build_hybrid_query(text)),
        "hybrid, a script": lambda text: add_script(build_hybrid_query(text)),
        **{
            f"hybrid, {name}": lambda text, options=options: add_rules(build_hybrid_query(text, **options))
            for name, options in settings.items()
        },
        "hybrid, a new filter": lambda text: build_hybrid_query(
            text, filter={"range": {"price": {"lte": 500 + next(counter)}}}
        ),
        "hybrid, 60 words": lambda text: build_hybrid_query(make_long_text(text)),
        "hybrid, Chinese": lambda text: build_hybrid_query(choose_chinese_text(text), fields=["chinese_title"]),
        "hybrid, a typo": lambda text: build_hybrid_query(text[:2] + text[3:]),
        "hybrid, as you type": lambda text: build_hybrid_query(text[:-1], prefix=True),
        "hybrid, like a product": lambda _: {"hybrid": {"like": first_id}},
    }


def _hash_text(text: str) -> int:
    return crc32(text.encode())
