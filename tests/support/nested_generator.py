"""Random catalogues with nested objects, and random searches over them."""

from support.opensearch import ENGLISH, SHANGHAI, generate_date, generate_point, generate_text
from support.storefront_generator import StorefrontGenerator

COLORS = ["red", "blue", "dark red", "Green", "黑色", "a.b"]
SIZES = ["S", "M", "L", "XL"]
CITIES = ["Berlin", "Bern", "Oslo"]
BRANDS = ["Acme", "Acorn", "Brix", "Zed 9", ""]
# The fields of each scope, by kind. `extra` is left to dynamic mapping.
FIELDS = {
    "": {"text": ["title"], "keyword": ["brand", "tags"], "number": ["price", "rank"]},
    "variants": {
        "text": ["variants.label", "variants.extra"],
        "keyword": ["variants.color", "variants.size"],
        "number": ["variants.price", "variants.count", "variants.widths"],
    },
    "variants.supply.stock": {
        "text": ["variants.supply.stock.note"],
        "keyword": ["variants.supply.stock.city"],
        "number": ["variants.supply.stock.units"],
    },
    "reviews": {"text": ["reviews.body"], "keyword": ["reviews.city"], "number": ["reviews.stars"]},
}
INNER_PATHS = {"": list(FIELDS)[1:], "variants": ["variants.supply.stock"], "variants.supply.stock": [], "reviews": []}
VALUES = {"brand": BRANDS, "tags": COLORS, "color": COLORS, "size": SIZES, "city": CITIES}
PATTERNS = [
    *(".*", "r.*", ".*r.*", "[A-Z].+", "[^a-z]+", "(dark )?red", "Ber(n|lin)", '.*"a.b".*', r"a\.b", "X?[SL]", "@e@"),
    *("([a-zA-Z]+ )+?[rR].*", r"\w{1,3}", r".*\d", r"[\w-]*\s.+", "..", "()", "#", "A.{3}|B.{2,}", "[]a-c]+.*"),
]


def build_definition():
    def build_properties(**types):
        return {name: {"type": value} if isinstance(value, str) else value for name, value in types.items()}

    stock = {"type": "nested", "properties": build_properties(city="keyword", units="integer", note="text")}
    variants = build_properties(
        color="keyword",
        size="keyword",
        label="text",
        price="double",
        count="integer",
        widths="long",
        in_stock="boolean",
        added="date",
        location="geo_point",
        supply={"properties": {"stock": stock}},
    )
    reviews = build_properties(body={"type": "text", "analyzer": "english"}, stars="float", city="keyword")
    properties = build_properties(
        title="text",
        brand="keyword",
        tags="keyword",
        price="double",
        rank="integer",
        variants={"type": "nested", "properties": variants},
        reviews={"type": "nested", "properties": reviews},
    )
    return {"mappings": {"properties": properties}}


def generate_product(rng, doc_id):
    def sample_fields(**values):
        return {name: value for name, value in values.items() if rng.random() < 0.85}

    def generate_objects(generate_object, max_count):
        objects = [generate_object() for _ in range(rng.randint(0, max_count))]
        return objects[0] if len(objects) == 1 and rng.random() < 0.5 else objects

    def generate_stock():
        return sample_fields(city=rng.choice(CITIES), units=rng.randint(0, 20), note=generate_text(rng, 3))

    def generate_variant():
        variant = sample_fields(
            color=rng.choice(COLORS),
            size=rng.choice([rng.choice(SIZES), rng.sample(SIZES, 2)]),
            label=generate_text(rng, 6),
            extra=generate_text(rng, 2) + " x",
            price=rng.randint(1, 2000) / 100,
            count=rng.randint(0, 20),
            widths=[rng.randint(0, 20) for _ in range(rng.randint(0, 3))],
            in_stock=rng.random() < 0.6,
            added=generate_date(rng),
            location=generate_point(rng),
            supply={"stock": generate_objects(generate_stock, 3), "source": 1},
        )
        return variant if rng.random() < 0.97 else {}

    def generate_review():
        return sample_fields(body=generate_text(rng, 12), stars=rng.randint(2, 10) / 2, city=rng.choice(CITIES))

    return {"_id": doc_id, "price": rng.randint(1, 2000) / 100} | sample_fields(
        title=generate_text(rng, 6),
        brand=rng.choice(BRANDS),
        tags=rng.sample(COLORS, rng.randint(0, 3)),
        rank=rng.randint(0, 20),
        variants=generate_objects(generate_variant, 5),
        reviews=generate_objects(generate_review, 3),
    )


class NestedGenerator(StorefrontGenerator):
    """Each method takes the nested `path` of its scope, which is "" for the root documents."""

    def generate_body(self):
        # OpenSearch fails, or returns unrelated objects, for inner hits within the top hits of nested objects.
        self.name_count, self.has_inner_hits = 0, self.rng.random() < 0.6
        collapse = {"field": self.choose_option("brand", "rank")}
        collapse |= self.sample_options(0.8, inner_hits=[self.generate_inner_hits("")])
        body = (
            {
                "query": self.generate_clause("", 3, self.has_inner_hits),
                "size": self.choose_option(3, 10, 50),
                "_source": False,
            }
            | self.sample_options(0.35, sort=[self.generate_sorts("")])
            | self.sample_options(0.5, aggs=[self.generate_aggregations("", 3)])
            | self.sample_options(
                0.15, post_filter=[self.generate_clause("", 1, self.has_inner_hits)], collapse=[collapse]
            )
        )
        if "sort" in body.get("collapse", {}).get("inner_hits", {}):
            # If the query matches everything, OpenSearch's nested sort skips some of a group's best documents.
            body["query"] = {"bool": {"must": body["query"], "must_not": {"ids": {"values": ["0"]}}}}
        return body

    def choose_field(self, path, *kinds):
        return self.rng.choice([field for kind in kinds for field in FIELDS[path][kind]])

    def choose_values(self, field, count):
        return self.rng.sample(VALUES.get(field.rpartition(".")[2], range(12)), count)

    def generate_clause(self, path, depth, has_inner_hits=False):
        def generate_inner(max_count):
            count = self.rng.randint(0, max_count)
            return [self.generate_clause(path, depth - 1, has_inner_hits) for _ in range(count)]

        random_value = self.rng.random() if depth else 1
        if random_value < 0.55 and INNER_PATHS[path]:
            return self.generate_nested_query(self.rng.choice(INNER_PATHS[path]), depth, has_inner_hits)
        if random_value < 0.35 or 0.55 < random_value < 0.75:
            clauses = {"must": generate_inner(1), "should": generate_inner(2), "filter": generate_inner(1)}
            return {"bool": clauses | self.sample_options(must_not=[self.generate_clause(path, depth - 1)])}
        if 0.75 < random_value < 0.82:
            function = {"field_value_factor": {"field": self.choose_field(path, "number"), "missing": 1}}
            return {"function_score": {"query": self.generate_clause(path, depth - 1, has_inner_hits), **function}}
        return self.generate_leaf(path if self.rng.random() < 0.97 else self.rng.choice(list(FIELDS)))

    def generate_nested_query(self, path, depth, has_inner_hits):
        options = self.sample_options(0.7, score_mode=["avg", "sum", "max", "min", "none"])
        options |= self.sample_options(0.2, boost=[0.5, 3])
        if self.rng.random() < 0.04:
            return {
                "nested": {"path": "absent", "query": {"match_all": {}}, "ignore_unmapped": self.rng.random() < 0.9}
            }
        if has_inner_hits and self.rng.random() < 0.5:
            options["inner_hits"] = self.generate_inner_hits(path)
        return {
            "nested": {"path": path, "query": self.generate_clause(path, depth - 1, "inner_hits" in options), **options}
        }

    def generate_leaf(self, path):
        text, keyword, number = (self.choose_field(path, kind) for kind in ("text", "keyword", "number"))
        words = " ".join(self.rng.sample(ENGLISH[:12], 2))
        return self.choose_option(
            {"match": {text: words}},
            {"match": {text: words}},
            {"match": {text: {"query": self.choose_option("lapto", "wirless", "gamimg"), "fuzziness": 1}}},
            {"match_phrase": {text: {"query": words, "slop": 2}}},
            {"multi_match": {"query": words, "fields": [*FIELDS[path]["text"], keyword], "type": "most_fields"}},
            {"term": {keyword: self.choose_values(keyword, 1)[0]}},
            {"terms": {keyword: self.choose_values(keyword, 2)}},
            {"range": {number: {self.choose_option("gte", "lt"): self.choose_option(3, 10)}}},
            {"exists": {"field": self.choose_option(text, keyword, number)}},
            {"ids": {"values": [str(self.rng.randint(0, 30)) for _ in range(8)]}},
            {"match_all": {}},
        )

    def generate_hit_options(self, path):
        excluded = "*.stock" if path else "reviews"  # OpenSearch drops the empty objects of a list that it filters
        source_filters = [False, [self.choose_field(path, "keyword", "number")], {"excludes": [excluded]}]
        return (
            {"_source": self.rng.choice(source_filters)}
            | self.sample_options(0.4, size=[1, 2, 8], sort=[self.generate_sorts(path)])
            | self.sample_options(0.15, track_scores=[not path], **{"from": [1, 2]})
        )

    def generate_inner_hits(self, path):
        self.name_count += 1
        return {"name": f"hits{self.name_count}"} | self.generate_hit_options(path)

    def generate_sorts(self, path):
        return [self.generate_nested_sort(path) for _ in range(self.rng.randint(1, 2))]

    def generate_nested_sort(self, path):
        field_path = self.choose_option(path, *INNER_PATHS[path])
        field, options = self.choose_field(field_path, "keyword", "number"), self.sample_options(0.6, order=["desc"])
        if field_path != path:
            options["nested"] = self.generate_sort_level(field_path)
            if not path and field_path == "variants.supply.stock" and self.rng.random() < 0.7:
                # OpenSearch fails if the filter of an outer level can match a document outside its path.
                outer = self.sample_options(0.6, filter=[{"terms": {"variants.size": self.rng.sample(SIZES, 2)}}])
                options["nested"] = {"path": "variants", "nested": options["nested"], **outer}
        if field_path == "variants" and self.rng.random() < 0.15:
            options |= self.sample_options(mode=["min", "max", "avg"])
            return {"_geo_distance": {"variants.location": list(SHANGHAI[::-1]), **options}}
        modes = ["min", "max", *(["avg", "sum"] if field in FIELDS[field_path]["number"] else [])]
        return {
            field: options | self.sample_options(0.4, mode=modes, missing=["_first", *self.choose_values(field, 1)])
        }

    def generate_sort_level(self, path):
        return {"path": path} | self.sample_options(0.6, filter=[self.generate_clause(path, 1)])

    def generate_aggregations(self, path, depth, is_nested=False):
        count = self.rng.randint(1, 2)
        return {f"facet{index}": self.generate_aggregation(path, depth, is_nested) for index in range(count)}

    def generate_aggregation(self, path, depth, is_nested):
        random_value, field = self.rng.random() if depth else 1, self.choose_field(path, "keyword", "keyword", "number")
        if random_value < 0.5 and INNER_PATHS[path] and (not path or random_value < 0.15):
            path, is_nested = self.rng.choice(INNER_PATHS[path]), True
            aggregation = {"nested": {"path": path}}
        elif random_value < 0.35 and is_nested:
            path = self.choose_option("", "variants") if path == "variants.supply.stock" else ""
            aggregation = {"reverse_nested": {"path": path} if path else {}}
        elif random_value < 0.65:
            aggregation = {"terms": {"field": field, "shard_size": 1000, **self.generate_terms_options(path, field)}}
            if path and self.rng.random() < 0.4:  # the usual facet on variants, which has its own aggregator
                return aggregation | {"aggs": {"products": {"reverse_nested": {}}}}
        elif random_value < 0.75:
            aggregation = {"filter": self.generate_clause(path, 1)}
        elif random_value < 0.8:
            aggregation = {"histogram": {"field": self.choose_field(path, "number"), "interval": 7, "min_doc_count": 1}}
        else:
            missing = self.sample_options(missing=self.choose_values(field, 1))
            return self.choose_option(
                {"cardinality": {"field": field, **missing}},
                {"extended_stats": {"field": self.choose_field(path, "number"), **self.sample_options(sigma=[0, 3])}},
                *([] if path and self.has_inner_hits else [{"top_hits": self.generate_hit_options(path)}]),
            )
        return aggregation | {"aggs": self.generate_aggregations(path, depth - 1, is_nested)}

    def generate_terms_options(self, path, field):
        has_patterns = field in FIELDS[path]["keyword"] and self.rng.random() < 0.6
        selections = PATTERNS if has_patterns else [self.choose_values(field, count) for count in (1, 3)]
        return self.sample_options(0.35, include=selections, exclude=selections, size=[1, 3])
