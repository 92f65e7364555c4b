"""A catalogue of several tenants with hidden fields, and random requests of every kind that a scoped key may send."""

import copy
import math

from alphafuse.index.schema import IGNORE_CASE_META
from support import nested_generator
from support.opensearch import ENGLISH, generate_text
from support.storefront_generator import StorefrontGenerator
from support.suggestion_generator import SuggestionGenerator, generate_suggestion_catalogue

# Only other tenants' documents and hidden fields have these. Each is one edit away from a word that requests use.
SECRET_WORDS = ["laptoq", "wirelesq", "lampq", "mousq", "headphonesq", "tentq"]
HIDDEN_FIELDS = ["margin", "features", "maker.country", "extra.count", "supplier", "*.cost", "name.cjk"]
VISIBLE_RULES = [{"filter": {"term": {"in_stock": True}}, "weight": 2}]
HIDDEN_RULES = [
    {"field_value_factor": {"field": "supplier.price", "missing": 1}},
    {"filter": {"range": {"margin": {"gte": 10}}}, "weight": 3},
    {"script_score": {"script": "doc['margin'].size() + 1"}},
]


def generate_flat_catalogue(rng, size, model=None):
    """Return the shared index's definition and documents, and the definition without the hidden fields."""
    definition, documents = generate_suggestion_catalogue(rng, size)
    properties = definition["mappings"]["properties"]
    extra = {"label": {"type": "text", "fields": {"keyword": {"type": "keyword"}}}}
    extra |= {name: {"type": kind} for name, kind in [("ratio", "float"), ("flag", "boolean"), ("seen", "date")]}
    properties |= {"tenant": {"type": "keyword"}, "extra": {"properties": extra | {"count": {"type": "long"}}}}
    properties["category"]["meta"] = IGNORE_CASE_META
    properties["name"]["analyzer"] = properties["title"]["analyzer"] = "product"
    curations = [{"query": "lamp", "pinned": [str(number) for number in range(6)]}]
    definition |= {
        "embedding": {"model": model, "fields": ["name", "title"]} if model else False,
        "defaults": {"fields": ["title^2", "name", "description"]},
        "profiles": {"main": {"rules": VISIBLE_RULES, "curations": curations}},
        "default_profile": "main",
    }
    visible_definition = copy.deepcopy(definition)
    visible = visible_definition["mappings"]["properties"]
    del visible["margin"], visible["features"], visible["name"]["fields"]["cjk"]
    del visible["maker"]["properties"]["country"], visible["extra"]["properties"]["count"]

    supplier = {"name": {"type": "text", "copy_to": "everything"}, "price": {"type": "double"}}
    properties |= {"supplier": {"properties": supplier}, "everything": {"type": "text"}}
    properties["title"]["copy_to"] = "everything"
    definition["defaults"]["fields"].append("supplier.name^3")
    definition["profiles"]["main"]["rules"] = HIDDEN_RULES + VISIBLE_RULES
    for document in documents:
        document["tenant"] = rng.choice("aab")
        document["supplier"] = {"name": " ".join(rng.sample(SECRET_WORDS, 2)), "price": rng.randint(1, 99)}
        if document["tenant"] != "a":
            secret = rng.choice(SECRET_WORDS)
            document |= {name: f"{secret} {generate_text(rng, 3)}" for name in ("name", "title", "description")}
            document |= {"category": rng.choice([secret.title(), "COMPUTER"]), "sku": f"zq{rng.randint(100, 120)}"}
            document |= {"tags": [secret, rng.choice(ENGLISH)], "suggest": {"input": secret, "weight": 9999}}
    return definition, documents, visible_definition


def generate_nested_catalogue(rng, size):
    definition = nested_generator.build_definition() | {"embedding": False}
    properties = definition["mappings"]["properties"]
    properties["tenant"] = {"type": "keyword"}
    properties["variants"]["properties"]["extra"] = {"type": "text"}
    properties["variants"]["properties"]["supply"]["properties"]["source"] = {"type": "long"}
    visible_definition = copy.deepcopy(definition)
    properties["variants"]["properties"]["cost"] = {"type": "keyword"}
    properties["supplier"] = {"type": "nested", "properties": {"name": {"type": "text"}}}
    documents = [nested_generator.generate_product(rng, str(number)) for number in range(size)]
    for document in documents:
        document |= {"tenant": rng.choice("aab"), "supplier": [{"name": rng.choice(SECRET_WORDS)}]}
        variants = document.get("variants", [])
        for variant in variants if isinstance(variants, list) else [variants]:
            variant["cost"] = rng.choice(SECRET_WORDS)
            if document["tenant"] != "a":
                variant["color"] = variant["label"] = rng.choice(SECRET_WORDS)
    return definition, documents, visible_definition


def remove_hidden_fields(value, path=""):
    """The plain reference for `HIDDEN_FIELDS`."""
    if isinstance(value, list):
        return [remove_hidden_fields(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: remove_hidden_fields(item, f"{path}{key}.")
        for key, item in value.items()
        if path + key not in HIDDEN_FIELDS and key != "cost"
    }


def is_equal(actual, expected):
    """Floats may differ in their last digits, since sums run over other segments."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(is_equal(actual[key], expected[key]) for key in actual)
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_equal, actual, expected, strict=True))
    if isinstance(actual, float) and isinstance(expected, float):
        return math.isclose(actual, expected, rel_tol=1e-4, abs_tol=1e-5)
    return actual == expected


class ScopedRequestGenerator(SuggestionGenerator):
    """The inherited generators name the hidden fields as often as any other."""

    def __init__(self, rng, visible_documents, document_count):
        super().__init__(rng, visible_documents)
        self.storefront, self.document_count = StorefrontGenerator(rng), document_count

    def choose_id(self):
        return str(self.rng.randrange(self.document_count))

    def choose_any_field(self):
        hidden = ["supplier.name", "supplier.price", "suplier.name", "everything", "margin", "margn", "name.cjk"]
        return self.choose_option(*hidden, "*", "sup*", "title", "category", "tags")

    def generate_search(self):
        body = self.choose_option(
            lambda: {"query": self.generate_query(self.choose_option(0, 1, 2))},
            lambda: {"query": self.storefront.generate_query()} | self.storefront.generate_options(),
            lambda: {"query": self.generate_hybrid_query()} | self.storefront.generate_options(),
            lambda: {"query": self.generate_hybrid_query(), "breakdown": True},
            lambda: {"suggest": {"s": self.generate_suggester()}, "size": 0},
            self.generate_field_probe,
            self.generate_vocabulary_probe,
        )
        highlight = {"fields": {self.choose_any_field(): {"no_match_size": 30}}}
        highlight |= self.sample_options(require_field_match=[False])
        return body | self.sample_options(0.2, explain=[True], highlight=[highlight], search_type=["query_then_fetch"])

    def generate_hybrid_query(self):
        text = self.choose_option(
            self.generate_misspelt_text(2),
            generate_text(self.rng, 3),
            self.rng.choice(ENGLISH)[:4],
            self.choose_option("lamp", "lamp", "zq11", "zq110"),
            "mouse without lamp under 50",
            self.rng.choice(SECRET_WORDS) + "s",
        )
        options = self.sample_options(
            alpha=[0, 0.3, 1], prefix=[True], min_relevance=[0], filter=[{"term": {"in_stock": True}}]
        )
        options |= self.sample_options(0.15, like=[self.choose_id], fields=[lambda: [self.choose_any_field(), "name"]])
        return {"hybrid": {"text": text, **options}}

    def generate_field_probe(self):
        field, word = self.choose_any_field(), self.rng.choice(SECRET_WORDS)
        scripts = [
            f"doc.containsKey('{field}') ? 2 : 1",
            f"doc['{field}'].size()",
            f"Long.parseLong(doc['{field}'][0])",
        ]
        like = {"like": [{"_id": self.choose_id()}], "min_term_freq": 1, "min_doc_freq": 1}
        return self.choose_option(
            {"query": {"script_score": {"query": {"match_all": {}}, "script": self.rng.choice(scripts)}}},
            {"query": {"more_like_this": like | self.sample_options(fields=[[field]])}},
            {"query": {"exists": {"field": self.choose_option(field, "supplier", "maker")}}},
            {"query": {"multi_match": {"query": word[:-1], "fuzziness": 1, "fields": [field]}}},
            {"query": {"prefix": {field: word[:-1]}}},
            {"query": {"ids": {"values": [self.choose_id() for _ in range(5)]}}},
            {"aggs": {"values": {"terms": {"field": field, "min_doc_count": 0, "size": 50}}}, "size": 0},
            {"aggs": {"count": {"cardinality": {"field": field}}, "top": {"top_hits": {"size": 2}}}},
            {self.choose_option("fields", "stored_fields", "docvalue_fields", "_source", "sort"): [field]},
            {"collapse": {"field": field, "inner_hits": {"name": "group"}}, "size": 3},
        )

    def generate_vocabulary_probe(self):
        """A request that reads a field's whole vocabulary, which has the values of other tenants too."""
        pattern = {"wildcard": {self.choose_option("tags", "tags", "name", "title"): "*"}}
        highlight = {"fields": {"description": {}}, "require_field_match": False}
        facets = {word: {"terms": {"field": "category", "missing": word, "size": 50}} for word in SECRET_WORDS}
        return self.choose_option({"query": pattern, "highlight": highlight}, {"aggs": facets, "size": 0})

    def generate_http_request(self):
        """Return a method, a path and a body."""
        doc_id, prefix = self.choose_id(), self.rng.choice([*ENGLISH, *SECRET_WORDS])[:4]
        return self.choose_option(
            *[lambda: ("POST", "/shop/_search", self.generate_search())] * 14,
            lambda: ("POST", "/_msearch", [{"index": "shop"}, self.generate_search()]),
            lambda: ("POST", "/shop/_count", {"query": self.generate_hybrid_query()}),
            lambda: ("POST", f"/shop/_explain/{doc_id}", {"query": self.generate_hybrid_query()}),
            lambda: ("POST", "/shop/_lab/search", {"text": self.generate_misspelt_text(2)}),
            ("POST", "/shop/_analyze", {"text": "Red lamps", "field": self.choose_any_field()}),
            ("POST", "/shop/_query_suggestions", {"text": prefix}),
            ("POST", "/shop/_mget", {"ids": [doc_id, self.choose_id()]}),
            ("GET", f"/shop/_doc/{doc_id}", None),
        )
