"""Search bodies that together cover every node type of the query tree."""

from support.recorded import CASES

HYBRID = {
    "text": "quiet fan",
    "vector": [0.5, -1],
    "like": "7",
    "alpha": 0,
    "fields": ["name^3"],
    "operator": "AND",
    "minimum_should_match": 2,
    "k1": 0,
    "b": 0,
    "depth": 5,
    "exact": True,
    "feedback": 0,
    "min_lexical": 0,
    "min_similarity": 0,
    "min_relevance": 0,
    "exponent": 4,
    "normalization": "z_score",
    "method": "rrf",
    "typos": False,
    "partial_codes": False,
    "static_encoder": True,
    "constraints": False,
    "price_field": "price",
    "negation": False,
    "prefix": True,
    "rerank": {"window": 0},
    "signals": False,
    "signal_weights": {"trigrams": 0, "accessory": 0.5},
    "lexical": {"match_bool_prefix": {"name": {"query": "quiet f", "fuzziness": 1}}},
    "filter": [
        {"more_like_this": {"like": [{"_id": 3}, "a text"], "min_term_freq": 0}},
        {"terms": {"sku": [9007199254740993, "a", 1.5, False], "boost": 0}},
        {"match_none": {}},
    ],
}
PAGE = {
    "query": {
        "function_score": {
            "query": {"hybrid": HYBRID},
            "functions": [
                {"weight": 0},
                {"exp": {"place": {"origin": [121.5, 31.2], "scale": "5km", "missing": {"lat": 0, "lon": 1}}}},
                {"random_score": {"seed": 0, "field": "sku"}},
                {"script_score": {"script": {"source": "1", "params": {"a": [1, None, {"b": 2.5}]}}}},
            ],
        }
    },
    "size": 0,
    "min_score": 0,
    "post_filter": {"term": {"in_stock": False}},
    "sort": ["_score", {"price": {"order": "desc", "missing": 0, "mode": "avg"}}, {"_geo_distance": {"place": "0,0"}}],
    "search_after": [1.5, None, 7],
    "track_scores": True,
    "collapse": {"field": "family"},
    "aggs": {
        "brands": {
            "terms": {"field": "brand", "order": {"_key": "asc"}, "min_doc_count": 0, "missing": ""},
            "aggs": {"cheapest": {"min": {"field": "price"}}},
        },
        "bands": {"range": {"field": "price", "keyed": True, "ranges": [{"to": 0}, {"from": 0, "key": "rest"}]}},
        "steps": {"histogram": {"field": "price", "interval": 50}},
        "sale": {"filter": {"term": {"tags": "sale"}}, "aggregations": {"prices": {"stats": {"field": "price"}}}},
    },
    "highlight": {"fields": {"name": {"number_of_fragments": 0}}, "pre_tags": [""], "require_field_match": False},
    "_source": {"includes": "name", "excludes": ["name.x"]},
    "ranking_profile": "",
    "search_type": "query_then_fetch",
    "breakdown": True,
    "explain": True,
    "profile": True,
}
NESTED_SORT = {"path": "variants", "filter": {"term": {"variants.size": "S"}}, "nested": {"path": "variants.stock"}}
INNER_HITS = {
    "from": 1,
    "size": 0,
    "sort": {"variants.stock.count": {"nested": NESTED_SORT}},
    "track_scores": True,
    "_source": False,
    "highlight": {"fields": {"name": {}}},
}
VARIANTS_PAGE = {
    "query": {"nested": {"path": "variants", "query": {"term": {"variants.size": "S"}}, "score_mode": "max"}},
    "post_filter": {
        "nested": {
            "path": "variants",
            "query": {"match_all": {}},
            "score_mode": "none",
            "ignore_unmapped": True,
            "inner_hits": INNER_HITS | {"explain": True},
        }
    },
    "collapse": {"field": "family", "inner_hits": [{"name": "others"}]},
    "aggs": {
        "variants": {"nested": {"path": "variants"}, "aggs": {"products": {"reverse_nested": {}}}},
        "brands": {"terms": {"field": "brand", "include": "", "exclude": []}},
        "spread": {"extended_stats": {"field": "price", "sigma": 0}},
        "distinct": {"cardinality": {"field": "brand", "missing": "", "precision_threshold": 100}},
        "best": {"top_hits": INNER_HITS},
    },
}
PROFILE = {
    "hybrid": {"alpha": 0, "fields": ["name"], "rerank": False},
    "alpha_by_kind": {"identifier": 0},
    "rules": {"functions": PAGE["query"]["function_score"]["functions"], "score_mode": "sum"},
    "curations": [{"query": "fan", "pinned": ["1"], "hidden": ["2"]}],
}
SUGGESTIONS = {
    "query": {
        "bool": {
            "should": [
                {"match_phrase_prefix": {"name": {"query": "quiet f", "slop": 1, "max_expansions": 2}}},
                {"multi_match": {"query": "quiet f", "type": "phrase_prefix"}},
                {"simple_query_string": {"query": "fan -loud", "fields": ["name^2"], "default_operator": "AND"}},
                {"knn": {"v": {"vector": [0.5, 1], "k": 2, "filter": {"ids": {"values": ["1"]}}}}},
                {"script_score": {"query": {"match_all": {}}, "script": {"lang": "knn", "source": "knn_score"}}},
            ]
        }
    },
    "fields": ["name*", {"field": "date", "format": "yyyy"}],
    "docvalue_fields": ["_id"],
    "stored_fields": ["price"],
    "suggest": {
        "text": "quite fan",
        "words": {"term": {"field": "name", "suggest_mode": "always", "sort": "frequency", "prefix_length": 0}},
        "phrases": {
            "phrase": {
                "field": "name",
                "confidence": 0,
                "direct_generator": [{"field": "name", "max_term_freq": 0}],
                "smoothing": {"laplace": {"alpha": 0.7}},
                "highlight": {"pre_tag": "", "post_tag": "!"},
            }
        },
        "names": {"prefix": "qu", "completion": {"field": "suggest", "fuzzy": {}, "skip_duplicates": True}},
    },
}
VALID_BODIES = [PAGE, SUGGESTIONS, VARIANTS_PAGE, *(case["body"] for case in CASES if "error" not in case)]
