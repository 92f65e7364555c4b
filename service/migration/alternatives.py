"""What to use in place of Elasticsearch's unsupported keys. This is only advice: the parsers decide what is refused."""

from .unsupported_keys import RejectedKey

_REMOVE = "remove the key"
_CLIENT_SIDE = "compute it in the application, from the buckets or metrics of the response"
_KEYS_WITH_NAMED_VALUES = ("type", "tokenizer", "analyzer", "search_analyzer", "language", "name")

# Each key lists names, separated by spaces.
_SEARCH_ALTERNATIVES = {
    "query_string": "use [simple_query_string], or [multi_match] with the filters in a [bool]",
    "combined_fields": "use [multi_match] with the type [cross_fields], or [hybrid]",
    "fuzzy": "use [match] with [fuzziness]",
    "regexp": "use [wildcard] or [prefix]",
    "common cutoff_frequency": "use a plain [match]: BM25 already gives frequent terms a low weight",
    "span_near span_term span_first span_or span_multi intervals": "use [match_phrase] with [slop]",
    "has_child has_parent parent_id children": "map the children as [nested] objects, and use [nested]",
    "geo_bounding_box geo_polygon geo_shape": "use [geo_distance], or [range] on numeric coordinates",
    "rank_feature": "use [function_score] with [field_value_factor]",
    "distance_feature": "use [function_score] with a [gauss] decay",
    "pinned rule": "save the ids as [curations] in a ranking profile",
    "terms_set": "use a [bool] of [term] clauses with [minimum_should_match]",
    "neural neural_sparse semantic sparse_vector text_expansion retriever rank search_pipeline": "use [hybrid]",
    "script": "index the computed value as a field, or use [script_score], with [min_score] to filter",
    "_script": "index the computed value as a field and sort by it, or score with [script_score]",
    "script_fields runtime_mappings derived": "index the computed value as a field",
    "filtered and or not": "use [bool]",
    "wrapper": "send the decoded query",
    "_name": "name the function's [filter] instead",
    "rescore": "use [function_score], which scores every match, or [hybrid.rerank]",
    "indices_boost": f"{_REMOVE}: a search reads one index",
    "pit slice": "use a scroll, or [search_after]",
    "terminate_after": f"{_REMOVE}; [timeout] bounds a search",
    "version seq_no_primary_term rewrite fuzzy_rewrite routing typed_keys": _REMOVE,
    "q": "send the text in a [simple_query_string] query",
    "global": "move the filters to [post_filter], or count in a second search without the query",
    "filters adjacency_matrix": "use one [filter] aggregation for each bucket",
    "missing": "count them with a [filter] aggregation of [bool.must_not.exists]",
    "meta": "remove the key, and look the metadata up by the aggregation's name",
    "string_distance": "remove the key, for Damerau-Levenshtein distance",
    "date_histogram auto_date_histogram": "use [histogram] with an interval in milliseconds, or [range]",
    "date_range": "use the [range] aggregation, which takes dates",
    "composite multi_terms": "use a [terms] aggregation inside another",
    "significant_terms significant_text rare_terms": "use [terms]",
    "percentiles percentile_ranks variable_width_histogram": "use [histogram], or [extended_stats]",
    "bucket_sort bucket_selector bucket_script sum_bucket avg_bucket max_bucket min_bucket": _CLIENT_SIDE,
    "extended_bounds hard_bounds": "add or drop the outer buckets in the application",
    "order": "remove the key, and sort in the application",
    "encoder": "remove the key, and do not escape highlights again: they are always HTML-escaped",
    "fvh plain": "remove [type], for the unified highlighter",
    "collate": "check each suggestion with a search of [size] 0",
    "contexts": "suggest under a [hybrid] query, whose filters apply to the suggestions",
}
_DEFINITION_ALTERNATIVES = {
    "encoder languageset name_type rule_type": "use the encoder [metaphone], or [fuzziness] in the query",
    "icu_folding icu_normalizer": "use [lowercase] and [asciifolding]",
    "icu_tokenizer classic uax_url_email letter lowercase": "use the tokenizer [standard] or [pattern]",
    "icu_collation_keyword": "use a [keyword] with a normalizer of [lowercase] and [asciifolding]",
    "ik_smart ik_max_word smartcn kuromoji kuromoji_tokenizer nori nori_tokenizer": "use [product] or [cjk]",
    "path_hierarchy": "index each ancestor's path in a [keyword] list",
    "hunspell kstem": "use [stemmer]",
    "dictionary_decompounder hyphenation_decompounder": "use the analyzer [product_de] or [product_nl]",
    "synonyms_path synonyms_set": "list the rules under [synonyms]",
    "join relations": "map the children as [nested] objects",
    "alias": "use the target field's name, or [copy_to]",
    "flattened flat_object": "use an [object], with a dynamic template that maps its strings as [keyword]",
    "search_as_you_type": "use [text] with [match_bool_prefix], or [hybrid] with [prefix]",
    "match_only_text string": "use [text]",
    "wildcard constant_keyword ip version": "use [keyword]",
    "rank_feature rank_features": "use [float], and score with [field_value_factor]",
    "unsigned_long token_count": "use [long]",
    "date_nanos": "use [date]",
    "integer_range long_range float_range double_range date_range": "use one field for each bound",
    "geo_shape": "use [geo_point]",
    "binary": 'use an [object] with "enabled": false',
    "semantic_text sparse_vector": "use [text], and search with [hybrid]",
    "boost": "boost the field in the query, as in [name^2]",
    "_all": "use [copy_to]",
    "_doc doc": "remove this level of the mappings: an index has no types",
    "runtime": "index the computed value as a field",
    "sort": "remove the setting, and sort in the search",
    "default_pipeline final_pipeline": "transform the documents before sending them",
    "query": "list the [fields] in each query",
    "blocks lifecycle plugins": "remove the setting, which controls the source cluster",
    "nGram edgeNGram": "use the current name, [ngram] or [edge_ngram]",
    "light_english lovins": "use [minimal_english] or [english]",
    "dutch_kp kp light_portuguese minimal_portuguese brazilian light_swedish light_finnish light_russian": (
        "use the language's Snowball stemmer, such as [dutch] or [portuguese]"
    ),
    "portuguese swedish danish norwegian finnish": (
        "use the [product_] analyzer of the language, such as [product_sv], or the analyzer type [snowball]"
    ),
    "char_group simple_pattern simple_pattern_split": "use the tokenizer [pattern]",
    "porter_stem": "list [porter_stem] among the analyzer's filters, or use the type [stemmer]",
    "index_options": "remove the key; a repeated word then scores higher, unless the analyzer has [unique]",
    "index_prefixes": "remove the key: prefix queries need no index of their own",
    "search_quote_analyzer": "set [analyzer] in each phrase query",
    "contexts": "remove the key; the filters of a [hybrid] query apply to its suggestions",
}


def find_alternative(rejected: RejectedKey, *, is_definition: bool) -> str:
    """Falls back to the hint in the parser's message."""
    key = rejected.path[-1] if rejected.path else ""
    if is_definition and rejected.path[:1] == ("aliases",):
        return "remove the key; put an alias's filter in each search"
    if (
        not is_definition
        and "terms" in rejected.path[-2:-1]
        and isinstance(rejected.value, dict)
        and "path" in rejected.value
    ):
        return "get the document first, and list its values"
    if not is_definition and rejected.path[-3:-1] == ("terms", "order"):
        return "order by [_count] or [_key] with a [size] that covers all buckets, and sort them in the application"
    names = [rejected.value] if isinstance(key, int) or key in _KEYS_WITH_NAMED_VALUES else []
    for name in [*names, key]:
        for listed_names, advice in (_DEFINITION_ALTERNATIVES if is_definition else _SEARCH_ALTERNATIVES).items():
            if name in listed_names.split():
                return advice
    hint = rejected.reason.partition("; ")[2]
    if f"key [{key}]" in rejected.reason and (not hint or hint.startswith("use one of")):
        return _REMOVE
    return hint or "remove it, or give a supported value"
