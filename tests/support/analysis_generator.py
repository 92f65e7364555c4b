"""Random analyzer chains, mappings, documents and requests for the differential test of custom analysis."""

WORDS = [
    *("the", "of", "and", "a", "red", "Red", "shoes", "shoe", "Running", "runs", "batteries", "organic", "sofa"),
    *("couch", "new", "york", "ny", "tv", "flat", "screen", "wi-fi", "Wi-Fi", "wifi", "PowerShot", "SD500", "x86_64"),
    *("O'Neil's", "men's", "15.6", "1,50", "12 V", "3-4-5", "café", "Größe", "und", "Häuser", "-", "&", "(pro)", "c++"),
    *("<b>red</b>", "<p>", "<br/>", "R&amp;D", "电脑", "USB-C-3", "4x4", "lamp,", "  "),
]
SYNONYM_RULES = [
    *("sofa, couch", "tv, flat screen", "ny, new york", "shoe => boot, sneaker", "red shoes => pumps"),
    *("wifi => wireless lan", "new york city, nyc, big apple", "lamp, light", "the, der"),
]
PATTERNS = [r"(\d),(\d)", r"([a-z])([A-Z])", r"(?i)(s)h(o)", r"(\w+)-(\w+)", r"(\p{L})(\d+)\b", r"(^|\s)(\d+)\s+"]
TEXT_FIELDS = ["title", "title.alternative", "body", "all", "label_a", "short"]


def choose_options(rng, **choices):
    """Each option is set half of the time."""
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.5}


def generate_text(rng, max_words=8):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, max_words)))


def generate_char_filter(rng):
    return rng.choice(
        [
            {"type": "html_strip"} | choose_options(rng, escaped_tags=[["b"]]),
            {"type": "mapping", "mappings": rng.sample([r"&=>\u0020and\u0020", "ö => oe", "++=>pp", "+=>p", "-=>"], 3)},
            {
                "type": "pattern_replace",
                "pattern": rng.choice(PATTERNS),
                "replacement": rng.choice(["$1.$2", "$2", ""]),
            },
        ]
    )


def generate_tokenizer(rng):
    grams = {"min_gram": rng.randint(1, 3), "max_gram": rng.randint(3, 4)}
    classes = [["letter"], ["letter", "digit"], ["letter", "punctuation", "symbol"]]
    return rng.choice(
        [
            *[{"type": "standard"}, {"type": "whitespace"}] * 5,
            {"type": rng.choice(["standard", "whitespace"]), "max_token_length": 5},
            {"type": "keyword"},
            {"type": "pattern"} | choose_options(rng, pattern=[r"[\s,-]+", r"\s+", r"(?<=\d)(?=\D)| "]),
            {"type": "pattern", "pattern": r"([a-z]+)\d*", "group": rng.randint(0, 1), "flags": "CASE_INSENSITIVE"},
            {"type": rng.choice(["ngram", "edge_ngram"]), **grams} | choose_options(rng, token_chars=classes),
        ]
    )


def generate_simple_filter(rng):
    """A filter that can precede a synonym filter."""
    return rng.choice(
        [
            *({"type": name} for name in ("lowercase", "lowercase", "trim", "reverse", "remove_duplicates")),
            {"type": "asciifolding"} | choose_options(rng, preserve_original=[True]),
            {"type": "stop"}
            | choose_options(rng, stopwords=["_german_", ["_english_", "red"]], ignore_case=[True])
            | ({"remove_trailing": False} if rng.random() < 0.2 else {}),
            {"type": "stemmer"}
            | choose_options(rng, language=["minimal_english", "porter2", "possessive_english", "spanish"]),
            {"type": "snowball"} | choose_options(rng, language=["English", "Dutch"]),
            {"type": "keyword_marker"}
            | rng.choice([{"keywords": ["running", "shoes"], "ignore_case": True}, {"keywords_pattern": r".*\d.*"}]),
            {"type": "unique"} | choose_options(rng, only_on_same_position=[True]),
            {"type": "length"} | choose_options(rng, min=[2, 3], max=[6]),
            {"type": "truncate", "length": rng.randint(3, 6)},
            {"type": "pattern_replace", "pattern": rng.choice(PATTERNS), "replacement": "$2$1"}
            | choose_options(rng, all=[False]),
        ]
    )


def generate_expanding_filters(rng):
    flags = "generate_word_parts generate_number_parts catenate_words catenate_numbers catenate_all preserve_original"
    flags += " split_on_case_change split_on_numerics stem_english_possessive"
    delimiter = choose_options(rng, **dict.fromkeys(flags.split(), (True, True, False)))
    delimiter |= choose_options(rng, type_table=[["+ => ALPHA", ". => DIGIT"]], protected_words=[["wi-fi"]])
    synonyms = {"synonyms": rng.sample(SYNONYM_RULES, 5), "lenient": rng.random() < 0.9, "expand": rng.random() < 0.8}
    flatten = [{"type": "flatten_graph"}] * rng.randint(0, 1)
    grams = {"min_gram": rng.randint(1, 3), "max_gram": rng.randint(3, 5)} | choose_options(
        rng, preserve_original=[True]
    )
    shingle = choose_options(rng, max_shingle_size=[3], output_unigrams=[False], output_unigrams_if_no_shingles=[True])
    return rng.choice(
        [
            [{"type": "word_delimiter", **delimiter}],
            [{"type": "word_delimiter_graph", **delimiter} | choose_options(rng, ignore_keywords=[True]), *flatten],
            [{"type": "synonym", **synonyms}],
            [{"type": "synonym_graph", **synonyms}, *flatten],
            [{"type": rng.choice(["ngram", "edge_ngram"]), **grams}],
            [{"type": "shingle", **shingle} | choose_options(rng, token_separator=[""], filler_token=[""])],
            ["keyword_repeat", {"type": "stemmer"}, {"type": "remove_duplicates"}],
            [{"type": "pattern_capture", "patterns": rng.sample(PATTERNS, 2), "preserve_original": rng.random() < 0.5}],
        ]
    )


def generate_chain(rng):
    filters = [{"type": "lowercase"}] * rng.randint(0, 1)
    for _ in range(rng.choice([1, 1, 2])):
        filters += [generate_simple_filter(rng) for _ in range(rng.choice([0, 0, 1]))] + generate_expanding_filters(rng)
    return {
        "char_filter": [generate_char_filter(rng) for _ in range(rng.choice([0, 0, 1, 2]))],
        "tokenizer": generate_tokenizer(rng),
        "filter": filters + [generate_simple_filter(rng) for _ in range(rng.randint(0, 2))],
    }


def generate_definition(rng, is_valid_chain):
    analysis = {"analyzer": {}, "char_filter": {}, "tokenizer": {}, "filter": {}}

    def register_stage(section, stage):
        if isinstance(stage, str):
            return stage
        analysis[section][name := f"{section}{len(analysis[section])}"] = stage
        return name

    for name in ("first", "second", "third", *rng.sample(["default", "default_search"], rng.choice([0, 0, 1]))):
        chain = next(filter(is_valid_chain, iter(lambda: generate_chain(rng), None)))
        analysis["analyzer"][name] = {
            "char_filter": [register_stage("char_filter", stage) for stage in chain["char_filter"]],
            "tokenizer": register_stage("tokenizer", chain["tokenizer"]),
            "filter": [register_stage("filter", stage) for stage in chain["filter"]],
        }
    analysis["normalizer"] = {"folded": {"type": "custom", "filter": ["lowercase", "asciifolding", "trim"]}}
    search_analyzers = ["first", "second", "third", "whitespace"]
    properties = {
        "title": {
            "type": "text",
            "analyzer": "first",
            "copy_to": "all",
            "fields": {
                "alternative": {"type": "text", "analyzer": "second", "search_analyzer": rng.choice(search_analyzers)}
            },
        },
        "body": {"type": "text"} | choose_options(rng, analyzer=["first", "third"], norms=[False]),
        "short": {"type": "text", "analyzer": "standard", "search_analyzer": "third"}
        | choose_options(rng, norms=[False]),
        "all": {"type": "text", "analyzer": "third"},
        "brand": {"type": "keyword", "normalizer": "folded", "null_value": "None", "copy_to": ["all", "tags"]},
        "tags": {"type": "keyword"},
        "size": {"properties": {"width": {"type": "integer", "null_value": -1, "ignore_malformed": True}}},
    }
    templates = [
        {
            "labels": {
                "match": "label_*",
                "unmatch": "*_b",
                "mapping": {"type": "text", "analyzer": "second", "copy_to": "all"},
            }
        },
        {"counts": {"path_match": "counts.*", "match_mapping_type": "string", "mapping": {"type": "long"}}},
    ]
    source = rng.choice([{}, {"excludes": ["size.*", "lab*"]}, {"includes": ["title", "body", "short", "size"]}])
    return {
        "settings": {"analysis": analysis, "max_ngram_diff": 10},
        "mappings": {"properties": properties, "dynamic_templates": templates, "_source": source},
    }


def generate_document(rng, doc_id):
    brands = ["Café", "cafe ", "ACME", "Red", None, [None, "acme"]]
    document = {"_id": doc_id, "title": generate_text(rng), "short": generate_text(rng, 5)}
    return document | choose_options(
        rng,
        body=[generate_text(rng, 25), [generate_text(rng), generate_text(rng)]],
        brand=brands,
        size=[{"width": width} for width in (3, "4", None, "wide", [5, None], 2**40)],
        label_a=[generate_text(rng, 3)],
        label_b=["plain"],
        counts=[{"sold": "7"}, {"sold": "12"}],
    )


def generate_search(rng, documents):
    words = rng.choice(documents)[rng.choice(["title", "short"])].split(" ")
    start = rng.randrange(len(words))
    text = rng.choice([" ".join(words[start : start + rng.randint(1, 4)]), generate_text(rng, 3)])
    prefix = text if text.endswith(">") else text[:-1]  # the engines strip a broken HTML tag differently
    field, fields = rng.choice(TEXT_FIELDS), rng.sample(TEXT_FIELDS, 3)
    options = {"query": text} | (
        choose_options(rng, analyzer=["first", "second", "third"]) if rng.random() < 0.4 else {}
    )
    boolean = options | rng.choice([{}, {"operator": "and"}, {"minimum_should_match": rng.choice(["2", "75%"])}])
    graph = choose_options(rng, auto_generate_synonyms_phrase_query=[False])
    phrase = options | choose_options(rng, slop=[1, 3])
    term_queries = [
        {rng.choice(["term", "match", "prefix"]): {rng.choice(["brand", "tags"]): rng.choice(["CAFÉ", "none", "Red"])}},
        {"wildcard": {"brand": "CÀ*"}},
        {"range": {"brand": {"gte": "B", "lt": "O"}}},
        {"range": {rng.choice(["size.width", "counts.sold"]): {"lt": rng.choice([0, 5, 10])}}},
        {"exists": {"field": rng.choice(["size.width", "brand", "tags"])}},
    ]
    highlight = {"highlight": {"number_of_fragments": 0, "encoder": "html", "fields": {"short": {}, "body": {}}}}
    return rng.choice(
        [
            *[{"query": {"match": {field: boolean | graph}}}, {"query": {"match_phrase": {field: phrase}}}] * 3,
            {"query": {"match": {field: options | {"fuzziness": 1, "operator": "and"}}}},
            {"query": {"match_phrase_prefix": {field: phrase | {"query": prefix}}}},
            {"query": {"simple_query_string": {"fields": [field], "query": rng.choice([f"{prefix}*", f'"{text}"'])}}},
            {"query": {"match_bool_prefix": {field: boolean}}},
            {
                "query": {
                    "multi_match": boolean
                    | graph
                    | {"fields": fields, "type": rng.choice(["best_fields", "most_fields"])}
                }
            },
            {"query": {"multi_match": options | {"fields": fields, "type": "cross_fields", "tie_breaker": 0.3}}},
            {"query": {"multi_match": phrase | {"fields": fields, "type": "phrase"}}},
            {
                "query": {
                    "match": {rng.choice(["short", "body"]): options | {"auto_generate_synonyms_phrase_query": False}}
                }
            }
            | highlight,
            {"query": rng.choice(term_queries), "aggs": {"brands": {"terms": {"field": "brand"}}}, "_source": True},
        ]
    )
