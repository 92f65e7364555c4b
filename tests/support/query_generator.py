"""Random queries over the catalogues of opensearch.py. A few are deliberately invalid and must be rejected."""

import re

from support.opensearch import CATEGORIES, ENGLISH, FIELD_TYPES, TAGS, generate_date, generate_point, generate_text
from support.script_generator import FLOAT_TYPES, INTEGER_TYPES, generate_script

NUMERIC_TYPES = (*INTEGER_TYPES, *FLOAT_TYPES)
MODIFIERS = ["none", "log", "log1p", "log2p", "ln", "ln1p", "ln2p", "square", "sqrt", "reciprocal"]
SHOULD_MATCH = [0, 1, 2, 3, -1, -2, "2", "30%", "50%", "75%", "100%", "-25%", "-50%", "2<-1", "1<50% 3<-2", "150%"]
SCORE_SCRIPTS = ["_score * 2", "Math.log(2 + _score) * doc['price'].value", "_score + doc['reviews'].value / 5"]
# A scaled_float differs in its last bit, which a script amplifies by printing or comparing it.
SCRIPT_FIELDS = {name: kind for name, kind in FIELD_TYPES.items() if kind != "scaled_float"}
# Such a divisor may be a constant 0, or have a rounding error that the remainder amplifies.
COMPUTED_DIVISOR = re.compile(r" [/%] -?[(M]")
INVALID_QUERIES = [
    {"match": {"name": {"query": "a", "boost": -1}}},
    {"match": {"name": {"query": "a", "operator": "xor"}}},
    {"match": {"name": {"query": "a", "analyzer": "klingon"}}},
    {"match": {"name": {"query": "a b", "minimum_should_match": "most"}}},
    {"match": {"name": {"query": "lamp", "fuzziness": "some", "lenient": True}}},
    {"match": {"name": "a", "title": "b"}},
    {"match_phrase": {"name": {"query": "a b", "slop": -1}}},
    {"multi_match": {"query": "a", "type": "cross_fields", "fuzziness": 1}},
    {"multi_match": {"query": "a", "type": "bool_prefix", "slop": 1}},
    {"term": {"price": "cheap"}},
    {"match": {"price": "cheap"}},
    {"term": {"in_stock": "yes"}},
    {"term": {"location": "1,2"}},
    {"range": {"date": {"gte": "now-1q"}}},
    {"range": {"date": {"gte": "2026-02-30"}}},
    {"prefix": {"price": "1"}},
    {"geo_distance": {"distance": "5km", "price": "1,2"}},
    {"geo_distance": {"distance": "5km", "location": "91,2"}},
    {"geo_distance": {"distance": "0km", "location": "1,2"}},
    {"boosting": {"positive": {"match_all": {}}, "negative": {"match_all": {}}}},
    {"function_score": {"score_mode": "replace"}},
    {"function_score": {"functions": [{"weight": -1}]}},
    {"function_score": {"weight": 2, "functions": [{"weight": 1}]}},
    {"function_score": {"field_value_factor": {"field": "category"}}},
    {"function_score": {"field_value_factor": {"field": "nowhere"}}},
    {"function_score": {"gauss": {"price": {"origin": 1, "scale": 0}}}},
    {"function_score": {"gauss": {"price": {"origin": 1, "scale": 1, "decay": 1}}}},
    {"function_score": {"exp": {"price": {"scale": 1}}}},
    {"function_score": {"exp": {"nowhere": {"origin": 1, "scale": 1}}}},
    {"function_score": {"linear": {"date": {"scale": "2w"}}}},
    {"script_score": {"query": {"match_all": {}}, "script": "1 +"}},
    {"script_score": {"query": {"match_all": {}}, "script": "-1"}},
]


def drop_boosts_above_min_score(node, is_filter=False):
    """Inside a filter, Lucene's rewrites keep some of the boosts that a `min_score` sees and drop others."""
    if isinstance(node, list):
        return sum(drop_boosts_above_min_score(child, is_filter) for child in node) > 0
    if not isinstance(node, dict):
        return False
    is_filter = is_filter or node.get("boost") == 0
    child_results = [
        drop_boosts_above_min_score(node[key], is_filter or key in ("filter", "must_not", "negative")) for key in node
    ]
    if has_min_score := any(child_results) or (is_filter and "min_score" in node):
        node.pop("boost", None)
    return has_min_score


class QueryGenerator:
    def __init__(self, rng, documents):
        self.rng, self.documents, self.may_fail = rng, documents, True

    def choose_option(self, *options):
        option = self.rng.choice(options)
        return option() if callable(option) else option

    def sample_options(self, probability=0.3, **choices):
        """Include each key with the given probability, with one of its values."""
        return {key: self.choose_option(*values) for key, values in choices.items() if self.rng.random() < probability}

    def generate_boost(self):
        return self.sample_options(boost=[0, 0.1, 0.5, 2, 3.7, 10])

    def choose_field(self, *types):
        return self.rng.choice([name for name, field_type in FIELD_TYPES.items() if field_type in types])

    def choose_field_or_unmapped(self, *types):
        return "nowhere" if self.rng.random() < 0.02 else self.choose_field(*types)

    def generate_list(self, generate_item, max_count):
        return [generate_item() for _ in range(self.rng.randint(1, max_count))]

    def generate_request(self):
        query = (
            self.rng.choice(INVALID_QUERIES)
            if self.rng.random() < 0.02
            else self.generate_query(self.choose_option(0, 1, 1, 2, 3), True)
        )
        drop_boosts_above_min_score(query)
        return {"query": query, **self.sample_options(0.05, min_score=[0.123, 1.234, 4.321])}

    def generate_query(self, depth, is_top=False):
        if depth > 0:
            compound = self.rng.choices(
                [self.generate_bool_query, self.generate_function_score, self.generate_other_compound_query], [3, 3, 2]
            )[0]
            return (
                self.generate_min_score_query(compound, depth - 1) if self.rng.random() < 0.15 else compound(depth - 1)
            )
        if self.rng.random() < 0.5:
            return self.generate_term_level_query()
        if self.rng.random() < 0.65:
            return self.choose_option(*[self.generate_text_query] * 6, self.generate_phrase_prefix_query)
        blended = self.choose_option(
            self.generate_fuzzy_query, self.generate_cross_fields_query, self.generate_simple_query_string
        )
        # Lucene merges equal terms of neighbouring clauses, and keeps the statistics of either. The wrapper stops that.
        return blended if is_top else {"function_score": {"query": blended, "weight": self.rng.uniform(0.5, 2)}}

    def generate_query_text(self):
        return self.choose_option(
            *(lambda: generate_text(self.rng, 3),) * 5, lambda: generate_text(self.rng, 7), "", "the", "!"
        )

    def generate_text_options(self):
        return {
            **self.sample_options(0.25, operator=["and", "or", "AND"], minimum_should_match=SHOULD_MATCH),
            **self.sample_options(0.1, analyzer=["standard", "english", "cjk", "whitespace", "keyword"]),
            **self.generate_boost(),
        }

    def choose_fields(self):
        patterns = ["name*", "*.name", "desc*", "extra.l*", "t*"]
        names = {
            self.choose_option(
                *[lambda: self.choose_field_or_unmapped("text", "text", "keyword")] * 4,
                *patterns[:5:2],
                self.rng.choice(patterns),
            )
            for _ in range(self.rng.randint(1, 4))
        }
        return [name + self.choose_option("", "", "^2", "^0.5", "^4") for name in sorted(names)]

    def generate_text_query(self):
        field, zero_terms = (
            self.choose_field_or_unmapped("text"),
            self.sample_options(0.15, zero_terms_query=["all", "none"]),
        )
        slop = self.sample_options(0.7, slop=[0, 1, 2, 3, 8, 101, 150])
        non_text_field = self.choose_field("keyword", "boolean", "date", *NUMERIC_TYPES)
        match_type = self.choose_option("best_fields", "most_fields", "phrase", "bool_prefix")
        multi = {
            "query": self.generate_query_text(),
            "type": match_type,
            **self.sample_options(tie_breaker=[0, 0.3, 1]),
            **self.generate_text_options(),
        }
        multi |= zero_terms | (slop if match_type == "phrase" else {})
        return self.choose_option(
            {"match": {field: self.generate_query_text()}},
            {"match": {field: {"query": self.generate_query_text(), **self.generate_text_options(), **zero_terms}}},
            {
                "match": {
                    non_text_field: {
                        "query": self.choose_option(self.generate_value(non_text_field), self.generate_query_text),
                        "lenient": True,
                    }
                }
            },
            {
                "match_phrase": {
                    field: {"query": self.generate_query_text(), **slop, **zero_terms, **self.generate_boost()}
                }
            },
            {
                "match_phrase": {
                    self.choose_option("description", "features"): {"query": self.generate_repetitive_text(), **slop}
                }
            },
            {"match_bool_prefix": {field: {"query": self.generate_query_text()[:-1], **self.generate_text_options()}}},
            {"multi_match": multi | {"fields": self.choose_fields()}},
            {"multi_match": multi | {"fields": self.choose_fields()}},
            {
                "multi_match": multi
                | self.sample_options(0.5, fields=[["*"]])
                | self.sample_options(query=["15", "true", "2026-06-29"])
            },
        )

    def generate_phrase_prefix_query(self):
        text = self.choose_option(self.generate_query_text, self.generate_query_text, self.generate_repetitive_text)
        options = {
            "query": text[: len(text) - self.choose_option(0, 1, 2, 3)],
            **self.sample_options(slop=[1, 2, 8], max_expansions=[1, 2, 3]),
            **self.sample_options(0.1, analyzer=["standard", "english", "simple"], zero_terms_query=["all"]),
            **self.generate_boost(),
        }
        multi = {"type": "phrase_prefix", **self.sample_options(0.8, fields=[self.choose_fields], lenient=[True])}
        single = {"match_phrase_prefix": {self.choose_field_or_unmapped("text"): options}}
        return self.choose_option(single, single, {"multi_match": options | multi})

    def generate_simple_query_string(self):
        """At most one operand is fuzzy, and no other has its initial, so that Lucene merges no term with a variant."""
        words = [word for word in (*ENGLISH, *TAGS) if word[0].lower() != "l"]

        def generate_operand():
            word, pair = self.rng.choice(words), " ".join(self.rng.choices(words[:8], k=2))
            return self.choose_option(
                *(word, word, word, f"-{word}", f"{word[:3]}*", f"{word.upper()}*", f'"{pair}"', f'"{pair}"~2'),
                lambda: f"{self.choose_option('', '', '-')}({join_operands(2)})",
                self.choose_option(
                    '"', "(", ")", "()", '""', "--tent", "\\-red", "red\\ mouse", "*", "!", "tent~0", "15"
                ),
            )

        def join_operands(max_count):
            first, *others = self.generate_list(generate_operand, max_count)
            return first + "".join(self.choose_option(" ", " ", " + ", " | ", "+", "|") + other for other in others)

        flags = ["NONE", "AND|OR|NOT", "WHITESPACE|PREFIX|phrase", "PRECEDENCE|OR|ESCAPE", "PHRASE|NEAR|WHITESPACE"]
        options = {
            "query": join_operands(4),
            **self.sample_options(0.9, fields=[self.choose_fields, lambda: [self.choose_field("text")]]),
            **self.sample_options(default_operator=["and", "AND"], analyze_wildcard=[True]),
            **self.sample_options(0.15, flags=flags, minimum_should_match=SHOULD_MATCH, lenient=[True]),
            **self.sample_options(0.1, analyzer=["standard", "english"], quote_field_suffix=[".english"]),
            **self.generate_boost(),
        }
        if self.rng.random() < 0.2:
            options["query"] += self.choose_option(" Lamb~1", " laptpo~", " +lampss~5", " -lapm~2")
            options |= {
                "fuzzy_prefix_length": 1,
                **self.sample_options(fuzzy_max_expansions=[1], fuzzy_transpositions=[False]),
            }
        return {"simple_query_string": options}

    def generate_repetitive_text(self):
        return " ".join(self.rng.choices(ENGLISH[: self.choose_option(2, 3, 5)], k=self.rng.randint(2, 6)))

    def generate_cross_fields_query(self):
        options = {
            "query": self.generate_query_text(),
            "type": "cross_fields",
            **self.sample_options(tie_breaker=[0, 0.3, 1]),
        }
        fields = self.sample_options(0.9, fields=[self.choose_fields]) or self.sample_options(
            query=["15", "true", "sale"]
        )
        return {
            "multi_match": options
            | fields
            | self.generate_text_options()
            | self.sample_options(0.1, zero_terms_query=["all"])
        }

    def generate_fuzzy_query(self):
        options = self.generate_boost() | self.sample_options(
            max_expansions=[1, 2, 5], fuzzy_transpositions=[False], prefix_length=[1, 3]
        )
        options["fuzziness"] = self.choose_option(0, 1, 2, "1", "AUTO", "AUTO", "auto:2,5")
        words = [word for word in (*ENGLISH, *TAGS, *CATEGORIES) if word.isalpha() and word.isascii()]
        if self.rng.random() < 0.3:
            options |= {"query": self.add_typo(generate_text(self.rng, 2)), "operator": "and"}
        else:
            # Words with different initials share no variant, whose statistics Lucene would take from either.
            selected_words = {word[0].lower(): word for word in self.rng.sample(words, self.rng.randint(1, 3))}.values()
            options["query"] = " ".join(word[0] + self.add_typo(word[1:]) for word in selected_words)
            options |= (
                {"prefix_length": 1, **self.sample_options(minimum_should_match=SHOULD_MATCH)}
                if len(selected_words) > 1
                else {}
            )
        return self.choose_option(
            {"match": {self.choose_field("text", "keyword"): options}},
            {"match": {self.choose_field("text"): options}},
            {"match_bool_prefix": {self.choose_field("text"): options}},
            {
                "multi_match": options
                | {"fields": self.choose_fields(), "type": self.choose_option("best_fields", "most_fields")}
            },
        )

    def add_typo(self, text):
        offset = self.rng.randrange(len(text) + 1)
        before, after = text[:offset], text[offset:]
        return before + self.choose_option(
            after, after[1:], "e" + after, "s" + after[1:], after[1:2] + after[:1] + after[2:]
        )

    def generate_value(self, field):
        """Often returns a value that occurs in a document."""
        field_type, indexed_value = FIELD_TYPES.get(field, "keyword"), self.rng.choice(self.documents).get(field)
        indexed_value = (
            self.rng.choice(indexed_value) if indexed_value and isinstance(indexed_value, list) else indexed_value
        )
        if indexed_value not in (None, []) and field_type != "text" and self.rng.random() < 0.6:
            return indexed_value
        if field_type in NUMERIC_TYPES:
            return self.choose_option(
                self.rng.randint(-2, 50), self.rng.randint(0, 50) / 10, str(self.rng.randint(0, 40))
            )
        if field_type == "date":
            return self.choose_option(lambda: generate_date(self.rng), self.generate_date_math)
        if field_type == "boolean":
            return self.choose_option(True, False, "true", "false")
        return self.rng.choice(ENGLISH if field_type == "text" else [*TAGS, *CATEGORIES, "DE", "laptop"])

    def generate_date_math(self):
        """Always rounded after `now`, since the two sides read the clock at different moments."""
        shift = f"{self.choose_option('-', '-', '+')}{self.rng.randint(0, 30)}{self.choose_option(*'yMwdhHms')}"
        anchor, rounding = (
            self.choose_option("2026-06-30||", "2026-03-31T10:20:30Z||", "2026-05||"),
            self.choose_option(*"yMwdhms"),
        )
        return self.choose_option(
            anchor + shift, f"{anchor}{shift}/{rounding}", f"now-{self.rng.randint(0, 900)}d/M", "2026-06"
        )

    def generate_term_level_query(self):
        field = self.choose_field_or_unmapped("text", "keyword", "keyword", "boolean", "date", *NUMERIC_TYPES)
        string_field = self.choose_field_or_unmapped("text", "keyword")
        word, case_options = str(self.generate_value(string_field)), self.sample_options(0.2, case_insensitive=[True])
        pattern = "".join(
            self.choose_option(*[letter] * 6, "*", "?", letter.upper()) for letter in word
        ) + self.choose_option("", "*")
        geo_options = {self.choose_field("geo_point"): generate_point(self.rng), "distance": self.choose_distance()}
        query_type, options = self.choose_option(
            ("term", {field: self.generate_value(field)}),
            ("term", {field: {"value": self.generate_value(field), **self.generate_boost()}}),
            ("term", {string_field: {"value": word.upper() or "x", "case_insensitive": True, **self.generate_boost()}}),
            ("terms", {field: self.generate_list(lambda: self.generate_value(field), 4), **self.generate_boost()}),
            ("range", {field: self.generate_range_bounds(field)}),
            ("range", {(date := self.choose_field("date")): self.generate_range_bounds(date)}),
            (
                "exists",
                {
                    "field": self.choose_option(field, field, "maker", "extra", "stores", "ma*", "_id"),
                    **self.generate_boost(),
                },
            ),
            ("ids", {"values": self.generate_list(lambda: str(self.rng.randint(0, 200)), 30), **self.generate_boost()}),
            (
                "prefix",
                {string_field: {"value": word[: self.rng.randint(0, 4)], **case_options, **self.generate_boost()}},
            ),
            ("wildcard", {string_field: {"value": pattern or "*", **case_options, **self.generate_boost()}}),
            ("geo_distance", geo_options | self.generate_boost()),
            (self.choose_option("match_all", "match_all", "match_none"), self.generate_boost()),
        )
        if query_type in ("terms", "range") and FIELD_TYPES.get(field) == "boolean":  # only OpenSearch scores these
            return {"constant_score": {"filter": {query_type: options}}}
        return {query_type: options}

    def generate_range_bounds(self, field):
        keys = self.choose_option(
            *[[self.choose_option("gt", "gte")], [self.choose_option("lt", "lte")]] * 3,
            ["gte", "lt"],
            ["gt", "lte"],
            [],
        )
        zones = ["+08:00", "-03:30", "Europe/Berlin", "America/New_York"]
        # Only OpenSearch rounds a bound on a scaled_float.
        bounds = {key: self.rng.randint(-5, 50) if field == "margin" else self.generate_value(field) for key in keys}
        # OpenSearch applies time_zone to epoch milliseconds too.
        is_date_string = FIELD_TYPES.get(field) == "date" and int not in map(type, bounds.values())
        return bounds | (self.sample_options(time_zone=zones) if is_date_string else {}) | self.generate_boost()

    def choose_distance(self):
        return self.choose_option("3km", "25km", "500km", "10mi", "7500m", 40_000, "2.5nmi")

    def generate_bool_query(self, depth):
        def generate_clauses(max_count=2):
            return self.generate_list(lambda: self.generate_query(self.rng.randint(0, depth)), max_count)

        # Lucene may score a should clause for a document that then has too few of them.
        options, outer_may_fail = self.sample_options(0.2, minimum_should_match=SHOULD_MATCH), self.may_fail
        self.may_fail = outer_may_fail and not options
        options |= self.sample_options(0.7, should=[lambda: generate_clauses(4)])
        self.may_fail = outer_may_fail
        options |= self.sample_options(0.3, must=[generate_clauses]) | self.sample_options(
            0.2, filter=[generate_clauses], must_not=[generate_clauses]
        )
        return {"bool": options | self.generate_boost()}

    def generate_other_compound_query(self, depth):
        def generate_inner_query():
            return self.generate_query(depth)

        demotion = {"negative": self.generate_query(0), "negative_boost": self.choose_option(0, 0.2, 1, 3)}
        query_type, options = self.choose_option(
            lambda: (
                "dis_max",
                {
                    "queries": self.generate_list(generate_inner_query, 3),
                    **self.sample_options(0.6, tie_breaker=[0, 0.3, 1]),
                },
            ),
            lambda: ("boosting", {"positive": generate_inner_query(), **demotion}),
            lambda: ("constant_score", {"filter": self.generate_query(depth)}),
            lambda: ("script_score", {"query": generate_inner_query(), "script": self.generate_score_script()}),
        )
        return {query_type: options | self.generate_boost()}

    def generate_min_score_query(self, compound, depth):
        """Its functions never fail, since the documents that Lucene evaluates them on depend on its iterator order."""
        outer_may_fail, self.may_fail = self.may_fail, False
        [(query_type, options)] = compound(depth).items()
        self.may_fail = outer_may_fail
        # Not round, so that no score lies within a rounding error of it.
        limit = (
            {"min_score": self.choose_option(0.0123, 0.789, 2.345, 11.11)}
            if query_type.endswith("_score") and "filter" not in options
            else {}
        )
        return {query_type: options | limit}

    def generate_function_score(self, depth):
        options = self.sample_options(0.85, query=[lambda: self.generate_query(depth)]) | self.generate_boost()
        options |= self.sample_options(0.25, max_boost=[0, 0.5, 2, 10]) | self.sample_options(
            0.7,
            score_mode=["multiply", "sum", "avg", "first", "max", "min"],
            boost_mode=["multiply", "replace", "sum", "avg", "max", "min"],
        )
        rules = {"functions": self.generate_list(self.generate_rule, 4)}
        return {
            "function_score": options
            | self.choose_option(
                *[rules] * 7, self.generate_function, self.generate_function, {"weight": self.rng.uniform(0, 3)}, {}
            )
        }

    def generate_rule(self):
        weight = {"weight": self.choose_option(0, 0.05, 0.5, 1, 2, 3.3)}
        function = self.choose_option(
            weight,
            self.generate_function,
            lambda: self.generate_function() | weight,
            lambda: self.generate_function() | weight,
        )
        return function | self.sample_options(0.5, filter=[lambda: self.generate_query(self.choose_option(0, 0, 0, 1))])

    def generate_function(self):
        return self.choose_option(
            *(self.generate_field_value_factor, self.generate_decay) * 2,
            lambda: {"script_score": {"script": self.generate_score_script()}},
        )

    def generate_field_value_factor(self):
        if not self.may_fail:
            return {"field_value_factor": {"field": "price", "modifier": self.choose_option("none", "log1p", "sqrt")}}
        field = self.choose_option(
            "price", "reviews", lambda: self.choose_field_or_unmapped("boolean", "date", *NUMERIC_TYPES)
        )
        options = self.sample_options(0.5, factor=[0.1, 1.5, 2, 1e-3]) | self.sample_options(
            0.95, missing=[1, 0, 2.5, 10]
        )
        modifier = self.sample_options(0.85, modifier=[*MODIFIERS, *["log1p", "log2p", "ln1p", "sqrt"] * 2])
        return {"field_value_factor": {"field": field, **options, **modifier}}

    def generate_decay(self):
        field = self.choose_field(
            *self.choose_option((*INTEGER_TYPES, "double", "float", "half_float"), ["date"], ["geo_point"])
        )
        if FIELD_TYPES[field] == "date":
            origin, spans = self.generate_value(field), ["30d", "7d", "900h", "100000m", "400d"]
        elif FIELD_TYPES[field] == "geo_point":
            origin, spans = generate_point(self.rng), [self.choose_distance]
        else:
            origin, spans = self.generate_value(field), [0.5, 3, 20, "100", 1e5]
        options = {
            "origin": origin,
            "scale": self.choose_option(*spans),
            **self.sample_options(0.4, offset=spans, decay=[0.1, 0.33, 0.9]),
        }
        mode = self.sample_options(0.4, multi_value_mode=["min", "max", "avg", "sum"])
        return {self.choose_option("gauss", "exp", "linear"): {field: options, **mode}}

    def generate_score_script(self):
        if self.may_fail and self.rng.random() < 0.6:
            scripts = iter(lambda: generate_script(self.rng, SCRIPT_FIELDS), None)
            return next(script for script in scripts if not COMPUTED_DIVISOR.search(script["source"]))
        return {"source": self.rng.choice(SCORE_SCRIPTS)}
