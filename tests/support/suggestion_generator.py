"""Random suggesters, prefix queries and field requests, over a catalogue of opensearch.py with fields for them."""

import html

from alphafuse.common.errors import InvalidRequest
from alphafuse.common.json_codec import decode_json, encode_json
from alphafuse.query.parsing import parse_request
from alphafuse.service.http.search import format_search_response
from support.opensearch import ENGLISH, generate_catalogue, generate_text
from support.query_generator import QueryGenerator

ANALYSIS = {
    "filter": {"trigrams": {"type": "shingle", "max_shingle_size": 3}},
    "analyzer": {
        "trigrams": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding", "trigrams"]},
        "folded": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding"]},
    },
}
SPELLING_FIELDS = ["name", "description", "description.english", "title.trigrams", "tags", "features"]
COMPLETION_FIELDS = ["suggest", "suggest_joined", "suggest_folded"]
STORED_FIELDS = ["title", "tags", "price", "date", "in_stock", "sizes"]
# Values that are not rounded on the way: OpenSearch prints a scaled_float and a point with other last digits.
FETCHED_FIELDS = [
    *STORED_FIELDS,
    "rating",
    "level",
    "sku",
    "restocked",
    "maker.c*",
    "extra.count",
    "name.k*",
    "nowhere",
]


def generate_suggestion_catalogue(rng, size):
    """Weights are distinct primes, so that no two completions tie, also after a fuzzy boost."""
    definition, documents = generate_catalogue(rng, size)
    definition["settings"]["analysis"] = ANALYSIS
    properties = definition["mappings"]["properties"]
    properties["title"]["fields"] = {"trigrams": {"type": "text", "analyzer": "trigrams"}}
    properties["suggest"] = {"type": "completion"}
    properties["suggest_joined"] = {"type": "completion", "preserve_separators": False, "max_input_length": 12}
    properties["suggest_folded"] = {"type": "completion", "analyzer": "folded"}
    for name in STORED_FIELDS:
        properties[name]["store"] = True
    weights = [number for number in range(101, 4000, 2) if all(number % factor for factor in range(3, 64, 2))]
    rng.shuffle(weights)
    for document in documents:
        # In OpenSearch, a second matching input of one document counts towards `size`, so their initials differ.
        texts = {
            next(filter(str.isalpha, text.lower()), ""): text for text in [generate_text(rng, 3) for _ in range(2)]
        }
        inputs = [{"input": text, "weight": weights.pop()} for text in texts.values()][: rng.randint(0, 4)]
        document |= dict.fromkeys(COMPLETION_FIELDS, inputs[:1]) | {"suggest": inputs}
    return definition, documents


class SuggestionGenerator(QueryGenerator):
    def generate_request(self):
        body = self.choose_option(
            *[lambda: {"suggest": {"s": self.generate_suggester()}}] * 5,
            *[lambda: {"query": self.generate_phrase_prefix_query()}] * 2,
            *[lambda: {"query": self.generate_simple_query_string()}] * 2,
            self.generate_field_request,
        )
        for name, options in body.get("query", {}).items():
            if name in ("multi_match", "simple_query_string"):  # all fields would include completions in OpenSearch
                options.setdefault("fields", self.choose_fields())
        return {"size": len(self.documents), "_source": False} | body

    def generate_field_request(self):
        names = self.rng.sample(FETCHED_FIELDS, 3)
        key = self.choose_option("fields", "stored_fields", "docvalue_fields")
        dates = [{"field": "上架时间", "format": "yyyy/MM/dd"}] * (key != "stored_fields")
        return {"query": {"ids": {"values": [str(self.rng.randrange(len(self.documents)))]}}, key: names + dates}

    def generate_suggester(self):
        return self.choose_option(
            self.generate_term_suggester, self.generate_phrase_suggester, self.generate_completion_suggester
        )

    def generate_misspelt_text(self, max_words):
        words = self.generate_list(lambda: self.rng.choice(self.choose_option(ENGLISH, ENGLISH[:10])), max_words)
        return " ".join(
            self.choose_option(word, self.add_typo(word), self.add_typo(self.add_typo(word))) for word in words
        )

    def generate_spelling_options(self):
        return self.sample_options(
            suggest_mode=["popular", "always"], max_term_freq=[0.2, 0.9, 30], size=[1, 2, 8]
        ) | self.sample_options(
            0.15,
            sort=["frequency"],
            max_edits=[1],
            prefix_length=[0, 2],
            min_word_length=[1, 6],
            max_inspections=[1],
            min_doc_freq=[0.05, 5],
            accuracy=[0.1, 0.8],
        )

    def generate_term_suggester(self):
        options = self.generate_spelling_options() | self.sample_options(0.1, analyzer=["simple"], shard_size=[1, 20])
        return {"text": self.generate_misspelt_text(3), "term": {"field": self.rng.choice(SPELLING_FIELDS), **options}}

    def generate_phrase_suggester(self):
        field = self.choose_option("title.trigrams", self.rng.choice(SPELLING_FIELDS))

        def generate_generators():
            names = self.generate_list(lambda: self.choose_option(field, "name"), 2)
            return [{"field": name, **self.generate_spelling_options()} for name in names]

        linear = {"trigram_lambda": 0.6, "bigram_lambda": 0.3, "unigram_lambda": 0.1}
        options = self.sample_options(
            size=[1, 3, 10],
            confidence=[0, 0.5, 2],
            max_errors=[1, 2, 0.9],
            direct_generator=[generate_generators],
            smoothing=[{"laplace": {"alpha": 0.7}}, {"stupid_backoff": {"discount": 0.2}}, {"linear": linear}],
            highlight=[{"pre_tag": "[", "post_tag": "]"}],
        ) | self.sample_options(0.1, gram_size=[1, 2, 3], real_word_error_likelihood=[0.5], token_limit=[3])
        return {"text": self.generate_misspelt_text(5), "phrase": {"field": field, **options}}

    def generate_completion_suggester(self):
        prefix = generate_text(self.rng, 2)[: self.rng.randint(1, 9)]
        options = self.sample_options(size=[1, 3, 20], skip_duplicates=[True])
        if self.rng.random() < 0.4:
            prefix = self.add_typo(prefix)
            options["fuzzy"] = self.sample_options(
                fuzziness=[0, 1, 2],
                transpositions=[False],
                min_length=[1, 5],
                prefix_length=[0, 2],
                unicode_aware=[True],
            )
        fields = COMPLETION_FIELDS[1:] if options.get("fuzzy", {}).get("prefix_length") == 0 else COMPLETION_FIELDS
        return {"prefix": prefix, "completion": {"field": self.rng.choice(fields), **options}}


def get_comparable_fields(reply):
    """Hits are keyed by id, since those with equal scores may come in any order."""
    hits = {hit["_id"]: [hit["_score"], hit.get("fields")] for hit in reply["hits"]["hits"]}
    suggest = decode_json(encode_json(reply.get("suggest", {})))
    for option in (option for entry in suggest.get("s", ()) for option in entry["options"]):
        option.pop("_index", None)
        if "highlighted" in option:  # OpenSearch does not escape it
            option["highlighted"] = html.unescape(option["highlighted"])
    return {"hits": hits, "suggest": suggest}


def search_alphafuse(engine, name, body):
    try:
        request = parse_request(body)
        return get_comparable_fields(format_search_response(name, request, engine.search(name, request)))
    except InvalidRequest:
        return "refused"
