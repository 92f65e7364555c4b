"""Random sorts, facets and other options of a results page, over the catalogues of opensearch.py."""

from support.opensearch import CATEGORIES, ENGLISH, FIELD_TYPES, SHANGHAI, TAGS, generate_date

NUMERIC_FIELDS = [
    name for name, kind in FIELD_TYPES.items() if kind not in ("text", "keyword", "geo_point", "boolean", "date")
]
KEYWORD_FIELDS, BOOLEAN_FIELDS, DATE_FIELDS = (
    [name for name, kind in FIELD_TYPES.items() if kind == expected] for expected in ("keyword", "boolean", "date")
)
COLLAPSIBLE = ["category", "sku", "name.keyword", "reviews", "level", "rating"]
SOURCE_NAMES = ["price", "maker", "maker.name", "*.name", "extra.*", "ex*", "t*s", "stores.lat", "*", "maker.*e", "no"]


class StorefrontGenerator:
    def __init__(self, rng):
        self.rng = rng

    def choose_option(self, *options):
        return self.rng.choice(options)

    def sample_options(self, probability=0.3, **choices):
        return {key: self.rng.choice(values) for key, values in choices.items() if self.rng.random() < probability}

    def generate_options(self):
        """Return a request body without its query."""
        return (
            self.sample_options(0.5, size=[0, 1, 3, 25, 200])
            | self.sample_options(0.6, sort=[self.generate_sort()], aggs=[self.generate_facets(2)])
            | self.sample_options(
                0.3, post_filter=[self.generate_filter()], collapse=[{"field": self.choose_option(*COLLAPSIBLE)}]
            )
            | self.sample_options(
                0.2, track_scores=[True], _source=[self.generate_source_filter()], **{"from": [1, 4, 30]}
            )
        )

    def generate_query(self):
        match = {"match": {self.choose_option("title", "description"): " ".join(self.rng.sample(ENGLISH[:12], 2))}}
        return self.choose_option(
            match, match, {"match_all": {}}, {"bool": {"must": match, "filter": self.generate_filter()}}
        )

    def generate_filter(self):
        return self.choose_option(
            {"term": {"category": self.choose_option(*CATEGORIES)}},
            {"terms": {"tags": self.rng.sample(TAGS, 3)}},
            {"range": {"price": {"gte": self.choose_option(10, 50, 200)}}},
            {"bool": {"must_not": {"term": {"in_stock": True}}}},
        )

    def generate_source_filter(self):
        includes, excludes = (self.rng.sample(SOURCE_NAMES, self.rng.randint(0, 2)) for _ in range(2))
        return self.choose_option(
            False, self.choose_option(*SOURCE_NAMES), {"includes": includes, "excludes": excludes}
        )

    def generate_value(self, field):
        if field in KEYWORD_FIELDS:
            return self.choose_option("N/A", "computer", "sale", "")
        if field in DATE_FIELDS:
            return generate_date(self.rng)
        return self.choose_option(True, False) if field in BOOLEAN_FIELDS else self.choose_option(0, 3, 10, 50)

    def generate_sort(self):
        sort_fields = [self.generate_sort_field() for _ in range(self.rng.randint(1, 2))]
        return sort_fields + self.choose_option([], ["_doc"], [{"_id": self.choose_option("asc", "desc")}])

    def generate_sort_field(self):
        order, random_value = self.sample_options(0.7, order=["asc", "desc"]), self.rng.random()
        if random_value < 0.25:
            return {"_score": self.choose_option(order, {})}
        if random_value < 0.35:
            options = self.sample_options(unit=["km", "mi"], mode=["min", "max", "avg"])
            return {
                "_geo_distance": {self.choose_option("location", "stores"): list(SHANGHAI[::-1]), **order, **options}
            }
        if random_value < 0.38:
            return {"unmapped": {"unmapped_type": self.choose_option("long", "keyword", "double"), **order}}
        # OpenSearch 3.5 can skip the best documents when it sorts by a scaled_float.
        field = self.choose_option(
            *(name for name in NUMERIC_FIELDS if name != "margin"),
            *KEYWORD_FIELDS,
            *KEYWORD_FIELDS,
            *BOOLEAN_FIELDS,
            *DATE_FIELDS,
        )
        modes = ["min", "max", *(["avg", "sum"] if field in NUMERIC_FIELDS else [])]
        missing = [
            "_first",
            "_last",
            *([self.generate_value(field)] if field in NUMERIC_FIELDS + KEYWORD_FIELDS else []),
        ]
        return {field: order | self.sample_options(mode=modes, missing=missing)}

    def generate_facets(self, depth):
        return {f"facet{facet_index}": self.generate_facet(depth) for facet_index in range(self.rng.randint(1, 3))}

    def generate_facet(self, depth):
        if self.rng.random() < 0.25:
            metric = self.choose_option("stats", "stats", "min", "max", "avg", "sum", "value_count")
            return {
                metric: {
                    "field": self.choose_option(
                        *NUMERIC_FIELDS, *(KEYWORD_FIELDS if metric == "value_count" else DATE_FIELDS[:2])
                    )
                }
            }
        facet = self.choose_option(
            self.generate_terms_facet(depth),
            self.generate_terms_facet(depth),
            self.generate_range_facet(),
            self.generate_histogram_facet(),
            {"filter": self.generate_filter()},
        )
        return facet | ({"aggs": self.generate_facets(depth - 1)} if depth and self.rng.random() < 0.25 else {})

    def generate_terms_facet(self, depth):
        field = self.choose_option(*KEYWORD_FIELDS, *KEYWORD_FIELDS, *NUMERIC_FIELDS, *BOOLEAN_FIELDS, *DATE_FIELDS)
        orders = [{order_key: order} for order_key in ("_count", "_key") for order in ("asc", "desc")]
        min_doc_counts = [0, 2] if depth == 2 else [2]  # OpenSearch lists no terms in the gaps of a histogram
        options = self.sample_options(
            size=[1, 3, 50], min_doc_count=min_doc_counts, order=orders, missing=[self.generate_value(field)]
        )
        return {"terms": {"field": field, "shard_size": 10_000, **options}}

    def generate_range_facet(self):
        field = self.choose_option(*NUMERIC_FIELDS, "date")
        bounds = [0, 2.5, 3.7, 4.1, 10, 25, 99.99, 2000, 1e7, 1.5e10]
        if field == "date":
            bounds = [1_750_000_000_000, 1_780_000_000_000, 1_782_000_000_000]
        pairs = sorted({tuple(sorted(self.rng.sample(bounds, 2))) for _ in range(3)})
        buckets = [{"from": low, "to": high} | self.sample_options(key=[f"{low} to {high}"]) for low, high in pairs]
        buckets += [{"to": self.choose_option(*bounds)}, {"from": self.choose_option(*bounds)}]
        return {"range": {"field": field, "ranges": self.rng.sample(buckets, 3), **self.sample_options(keyed=[True])}}

    def generate_histogram_facet(self):
        field, interval = self.choose_option(
            ("price", 100), ("rating", 0.5), ("rating", 0.3), ("sizes", 7), ("margin", 12.5), ("date", 30 * 86_400_000)
        )
        options = self.sample_options(min_doc_count=[1, 3], offset=[interval / 4, -interval / 2])
        return {"histogram": {"field": field, "interval": interval, **options}}
