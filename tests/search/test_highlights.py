import html
import random

import pytest
from support.opensearch import generate_text

from alphafuse.analysis import ANALYZERS
from alphafuse.search.fetching.spans import TermSpanFinder, merge_spans

PRODUCT_TEXT = {"type": "text", "analyzer": "product"}
PROPERTIES = {
    "name": PRODUCT_TEXT,
    "notes": PRODUCT_TEXT,
    "brand": {"type": "keyword", "fields": {"text": PRODUCT_TEXT}},
}
NAME_HIGHLIGHT = {"fields": {"name": {}}}


@pytest.fixture
def highlighter(engine):
    engine.create_index("shop", {"mappings": {"properties": PROPERTIES}, "embedding": {"dimensions": 2}})

    def highlight(document, query, options=NAME_HIGHLIGHT):
        engine.upsert("shop", [{"_id": "1", "_vector": [1, 0], **document}])
        if isinstance(query, str):
            query = {"hybrid": {"text": query, "vector": [1, 0]}}
        [hit] = engine.search("shop", {"query": query, "highlight": options, "_source": False}).hits
        assert hit.source_json is None
        return hit.highlight

    return highlight


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("Running shoes for the runner", "the run shoe", "<em>Running</em> <em>shoes</em> for the runner"),
        ('<b>Fan</b> & "em"', "fan", "&lt;b&gt;<em>Fan</em>&lt;/b&gt; &amp; &quot;em&quot;"),
        ("Part SKU-48291, boxed", "sku48291", "Part <em>SKU-48291</em>, boxed"),
        ("Part SKU-48291", "sku", "Part <em>SKU</em>-48291"),
        ("日本进口笔记本电脑", "笔记本", "日本进口<em>笔记本</em>电脑"),
        ("招商证券股份有限公司", "招商 公司", "<em>招商</em>证券股份有限<em>公司</em>"),
        ("GitHub备份脚本", "github 脚本", "<em>GitHub</em>备份<em>脚本</em>"),
        ("😀 ｉＰｈｏｎｅ１５ Café", "iphone15 cafe", "😀 <em>ｉＰｈｏｎｅ１５</em> <em>Café</em>"),
        ("Wireless headphones", "wireless headphnes", "<em>Wireless</em> <em>headphones</em>"),
        ("Red kettle", {"hybrid": {"text": "kettle", "vector": [1, 0], "alpha": 1}}, "Red <em>kettle</em>"),
        ("Red kettle", {"hybrid": {"text": "ket", "alpha": 0, "prefix": True}}, "Red <em>kettle</em>"),
        ("Red kettle", {"prefix": {"name": "ket"}}, "Red <em>kettle</em>"),
        ("Big red kettle", {"match_phrase": {"name": "red kettle"}}, "Big <em>red</em> <em>kettle</em>"),
        ("Red kettle", {"function_score": {"query": {"multi_match": {"query": "red"}}}}, "<em>Red</em> kettle"),
    ],
)
def test_highlighted_spans(highlighter, text, query, expected):
    assert highlighter({"name": text}, query) == {"name": [expected]}


def test_synonyms_are_highlighted(engine, highlighter):
    engine.set_synonyms("shop", "sofa, couch")
    assert highlighter({"name": "Grey couch"}, "sofa") == {"name": ["Grey <em>couch</em>"]}


def test_field_selection_and_tags(highlighter):
    document = {"name": "Acme fan", "brand": "Acme Air", "notes": ["by Acme", None, "quiet"]}
    expected = {"name": ["<em>Acme</em> fan"], "brand": ["<em>Acme</em> Air"], "notes": ["by <em>Acme</em>"]}
    assert highlighter(document, "acme", {"fields": {"*": {}}}) == expected
    in_name = {"match": {"name": "acme"}}
    assert highlighter(document, in_name, {"fields": {"*": {}}}).keys() == {"name"}
    assert highlighter(document, in_name, {"fields": {"*": {}}, "require_field_match": False}) == expected
    options = {"fields": {"brand": {}}, "pre_tags": "[", "post_tags": "]"}
    assert highlighter(document, {"term": {"brand": "Acme Air"}}, options) == {"brand": ["[Acme Air]"]}


def test_field_inside_objects_is_highlighted(highlighter):
    document = {"parts": [{"name": "fan belt"}, {"name": "motor"}], "parts.name": "fan cage"}
    highlight = highlighter(document, {"match": {"parts.name": "fan"}}, {"fields": {"parts.name": {}}})
    assert highlight == {"parts.name": ["<em>fan</em> belt", "<em>fan</em> cage"]}


def test_no_match_size_returns_start_of_field(highlighter):
    assert highlighter({"name": "<Tall> floor lamp"}, "light") is None
    assert highlighter({"name": "<Tall> floor lamp"}, "light", NAME_HIGHLIGHT | {"no_match_size": 14}) == {
        "name": ["&lt;Tall&gt; floor"]
    }


def test_best_fragments_are_in_text_order(highlighter):
    filler = "Nothing to see in this sentence at all. "
    document = {"name": f"A fan. {filler}A quiet one. {filler}The quiet fan hums. {filler}"}
    fragments = highlighter(
        document, "quiet fan", {"fields": {"name": {"fragment_size": 20, "number_of_fragments": 2}}}
    )
    assert fragments == {"name": ["A <em>fan</em>. Nothing to", "The <em>quiet</em> <em>fan</em> hums."]}


def test_fragments_contain_each_highlight_once(engine, highlighter):
    rng = random.Random(0)
    texts = [". ".join(generate_text(rng, 15) for _ in range(6)) for _ in range(60)]
    engine.upsert("shop", [{"_id": str(doc_index), "name": text} for doc_index, text in enumerate(texts)])

    def get_fragments(**options):
        body = {"query": {"match": {"name": "laptop red 电脑"}}, "highlight": NAME_HIGHLIGHT | options, "size": 60}
        return [hit.highlight["name"] for hit in engine.search("shop", body).hits]

    def strip_tags(fragment):
        return html.unescape(fragment.replace("<em>", "").replace("</em>", ""))

    for [full_text], text_fragments in zip(
        get_fragments(number_of_fragments=0), get_fragments(number_of_fragments=99, fragment_size=30), strict=True
    ):
        assert strip_tags(full_text) in texts
        assert all(part in full_text and len(strip_tags(part)) <= 30 for part in text_fragments)
        assert sum(part.count("<em>") for part in text_fragments) == full_text.count("<em>")


@pytest.mark.parametrize("name", ["product", "english", "standard", "cjk", "whitespace"])
def test_chunk_prefilter_misses_no_term(name):
    analyzer, rng = ANALYZERS[name], random.Random(0)
    stems = [
        "",
        "d",
        "l",
        "sk",
        "hop",
        "happ",
        "possi",
        "rel",
        "Organ",
        "analo",
        "e-",
        "1,2",
        "A/",
        "x'",
        "&",
        "c++",
        "16.",
        "(#",
        "4",
        "é-",
        "q" * 254,
    ]
    endings = [
        "s",
        "es",
        "ies",
        "ied",
        "y",
        "ying",
        "ing",
        "ed",
        "bility",
        "bilities",
        "ational",
        "ization",
        "ator",
        "ivity",
        "ency",
        "gies",
        "ly",
        "ously",
        "'s",
        "9GB",
    ]
    for _ in range(3000):
        text = " ".join(rng.choice(stems) + "".join(rng.choices(endings, k=rng.randint(1, 2))) for _ in range(3))
        tokens = analyzer.tokenize_stemmed(text)
        for term in {token.text for token in tokens}:
            expected = merge_spans((token.start, token.end) for token in tokens if token.text == term)
            assert TermSpanFinder(analyzer, {term}).find_spans(["", text, text]) == [[], expected, expected], (
                text,
                term,
            )
