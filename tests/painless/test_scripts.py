import math
import random
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.script_generator import generate_script

from alphafuse.common.dates import parse_date
from alphafuse.common.deadline import call_is_active
from alphafuse.common.errors import DeadlineExceeded, InvalidRequest, ScriptError
from alphafuse.index.columns.column import Column
from alphafuse.painless import compile_script
from alphafuse.painless.limits import BATCH_SIZE

DTYPES = {"keyword": str, "double": np.float64, "geo_point": np.dtype((np.float64, 2))}
DAYS = [parse_date(day) for day in ["2026-06-30", "2026-05-31T13:45:00Z", "2024-02-29"]]
CATALOGUE = {
    "price": ("double", [[10.5], [200.0], [99.0], [0.0]]),
    "count": ("long", [[7], [0], [-7], [3]]),
    "stock": ("boolean", [[1], [0], [1], [0]]),
    "category": ("keyword", [["computer"], ["toy"], ["electronics"], ["toy"]]),
    "tags": ("keyword", [["eco", "sale"], [], ["热卖😀"], ["sale"]]),
    "sizes": ("integer", [[8, 10, 12], [], [10], [4, 5]]),
    "date": ("date", [DAYS[:1], DAYS[1:2], DAYS[2:], []]),
    "place": ("geo_point", [[(0, 0)], [(1, 0)], [(0, 2)], []]),
    "unused": ("keyword", [[], [], [], []]),
    "name": ("text", [[], [], [], []]),
}
PARAMS = {
    "n": 2,
    "liked": ["sale", "eco"],
    "ids": [7, 3],
    "weights": {"computer": 2.5, "toy": 3},
    "rules": {"toy": {"boost": 4}},
}
DEGREE = 111_195.0797


class FakeFields:
    def __init__(self, catalogue=CATALOGUE):
        self.field_types = {name: kind for name, (kind, _) in catalogue.items()}
        self.columns = {
            name: Column.from_rows(rows, DTYPES.get(kind, np.int64)) for name, (kind, rows) in catalogue.items()
        }

    def locate_values(self, name, docs):
        return self.columns[name], docs

    def get_id(self, doc):
        return f"p{doc}"


FIELDS = FakeFields()


def run_script(source, docs=range(4), params=PARAMS, fields=FIELDS):
    docs = np.array(docs, np.int32)
    return compile_script(source).evaluate_docs(fields, docs, params, docs + 1.0).tolist()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("2147483647 + 1", -(2**31)),
        ("2147483647 + 1L", 2**31),
        ("-2147483648 / -1", -(2**31)),
        ("0.1f + 0.2f", float(np.float32(0.1) + np.float32(0.2))),
        ("(int) 1e20", 2**31 - 1),
        ("(int) Double.NaN", 0),
        ("-1 >>> 28", 15),
        ("1 << 33", 2),
        ("Math.min(3, 200) / 200", 0.015),
        ("Math.round(2.5) / 2", 1),
        ("Math.round(-2.5)", -2),
        ("int x = 3", 0),
        ("int x = 3; x += 1.9; x++", 4),
        ("def x = 1; x += 0.5; x", 1),
        ("def x = 1; x = x + 0.5; x", 1.5),
        ("5 / params.n", 2),
        ("params.nope ?: params.ids[-1]", 3),
        ("('' + 1e10 + 1.5f + true + null) == '1.0E101.5truenull' ? 1 : 0", 1),
        ("def a = [1]; def b = a; b.add(2); a.size()", 2),
        ("double s = 0; for (e in params.weights.entrySet()) { s += e.getValue() } s", 5.5),
        ("/* a */ if (explanation != null) { explanation.set('x'); } 1 // b", 1),
        ("doc.containsKey('nope') ? doc['nope'].value : 2", 2),
        ("+".join(["1"] * 190), 190),
    ],
)
def test_java_semantics(source, expected):
    assert run_script(source) == [expected] * 4


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("_score * doc.price.value", [10.5, 400, 297, 0]),
        ("doc['count'].value / 2", [3, 0, -3, 1]),
        ("doc['count'].value == 0 ? 0 : 14 / doc['count'].value", [2, 0, -2, 4]),
        ("(doc['stock'].value ? 5 : 2.5) / 2", [2.5, 1.25, 2.5, 1.25]),
        ("def x = doc['stock'].value ? 5 : 2.5; x / 2", [2, 1.25, 2, 1.25]),
        ("if (doc['category'].value == 'toy') { 2 } else if (doc['price'].value > 50) { 3 }", [0, 2, 3, 2]),
        ("params.weights.getOrDefault(doc['category'].value, 1) / 2", [1.25, 1, 0, 1]),
        ("params.rules[doc['category'].value]?.boost ?: 1", [1, 4, 1, 4]),
        ("params.ids.contains(doc['count'].value) ? 1 : 0", [0, 0, 0, 0]),
        ("params.ids.indexOf((int) doc['count'].value)", [0, -1, -1, 1]),
        ("int n = 0; for (def tag : params.liked) { if (doc['tags'].contains(tag)) n++; } n", [2, 0, 0, 1]),
        ("long s = 0; for (int i = 0; i < doc['sizes'].size(); i++) { s += doc['sizes'][i] * i } s", [34, 0, 0, 5]),
        ("int s = 0; for (int x : doc['sizes']) { if (x < 5) continue; if (x > 8) break; s += x } s", [8, 0, 0, 5]),
        ("int i = 0; do { i++ } while (i < doc['sizes'].length); i", [3, 1, 1, 2]),
        ("!doc['tags'].empty && doc['tags'].value.length() == 4 ? 1 : 0", [0, 0, 1, 1]),
        ("doc['category'].value.toUpperCase().startsWith('TO') ? 1 : 0", [0, 1, 0, 1]),
        ("doc['_id'].value == 'p2' ? 1 : 0", [0, 0, 1, 0]),
        ("doc['unused'].size() + $('sizes', -1) + $('nope', 0)", [8, -1, 10, 4]),
        ("List l = new ArrayList(); for (t in doc['tags']) l.add(t); l.indexOf('sale')", [1, -1, -1, 0]),
        ("Map m = ['toy': 1]; m[doc['category'].value] = 5; m.toy * m.size()", [2, 5, 2, 5]),
        ("int[] a = new int[4]; a[doc['sizes'].size()]++; a[1]", [0, 0, 1, 0]),
        ("double half(double x) { if (x > 100) return 1; x / 2 } half(doc['price'].value)", [5.25, 1, 49.5, 0]),
        ("saturation(doc['price'].value, 99)", [10.5 / 109.5, 200 / 299, 0.5, 0]),
        ("decayNumericLinear(0, 100, 10, 0.5, doc['price'].value)", [0.9975, 0.05, 0.555, 1]),
    ],
)
def test_control_flow_is_per_document(source, expected):
    assert run_script(source) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("doc['date'].value.toInstant().toEpochMilli()", DAYS),
        ("doc['date'].value.getYear() * 100 + doc['date'].value.monthValue", [202606, 202605, 202402]),
        ("doc['date'].value.dayOfWeekEnum.value * 100 + doc['date'].value.hour", [200, 713, 400]),
        ("ChronoUnit.DAYS.between(doc['date'].value, ZonedDateTime.parse('2026-06-30T00:00:00Z'))", [0, 29, 852]),
        ("decayDateExp('2026-05-31', '30d', '14h', 0.5, doc['date'].value) > 0.5 ? 1 : 0", [1, 1, 0]),
        ("doc['place'].arcDistance(0, 0)", [0, DEGREE, 2 * DEGREE]),
        (f"decayGeoGauss('0,0', '{DEGREE}m', '0km', 0.5, doc['place'].value)", [1, 0.5, 0.0625]),
    ],
)
def test_dates_and_geo_points(source, expected):
    assert run_script(source, range(3)) == pytest.approx(expected, rel=1e-8)


def test_random_score_depends_only_on_the_seed_and_the_value():
    scores = run_script("randomScore(1, 'category')")
    assert scores[1] == scores[3] and len(set(scores)) == 3 and all(0 <= score < 1 for score in scores)
    assert run_script("randomScore(1)", [2]) == run_script("randomScore(1)")[2:3] != run_script("randomScore(2)", [2])


@pytest.mark.parametrize(
    ("source", "line", "column", "message"),
    [
        ("doc['price'].value +* 2", 1, 21, r"unexpected \[\*\]"),
        ("1 +\n", 1, 4, "ends too early"),
        ("1 /* a", 1, 3, "comment is not closed"),
        ("def x = 'a", 1, 9, "string is not closed"),
        ("params.ids.map(x -> x)", 1, 19, "lambdas"),
        ("if (false) {\n  int x = 1.5;\n} 1", 2, 11, r"cannot narrow \[double\] to \[int\]"),
        ("1 > 0", 1, 1, r"expected \[double\] but found \[boolean\]"),
        ("86400000000", 1, 1, "end it with L"),
        ("Math.lg(2)", 1, 1, r"did you mean \[Math.log\]"),
        ("double boost = 1; bost", 1, 19, r"did you mean \[boost\]"),
        ("int f(int x) { f(x) } 1", 1, 16, "unknown function"),
        ("break; 1", 1, 1, "outside of any loop"),
        ("'a'.__class__()", 1, 5, "unknown method"),
        ("(" * 300 + "1" + "+1)" * 300, 1, 200, "nests more than"),
        (" " * 70_000, 1, 1, "the limit is 65,535"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_compile_errors(source, line, column, message):
    with pytest.raises(ScriptError, match=message) as exc_info:
        compile_script(source)
    assert (exc_info.value.line, exc_info.value.column) == (line, column)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("doc['sizes'].value", r"\[p1\], field \[sizes\] has no value"),
        ("doc['stock'].value ? 1 : doc['date'].value.millis", r"\[p3\], field \[date\] has no value"),
        ("def x = doc['stock'].value ? 1.5 : 1; x / doc['count'].value", r"\[p1\], integer division by zero"),
        ("doc['sizes'].empty ? 0 : doc['sizes'][1]", r"\[p2\], the index is out of bounds"),
        ("int p = doc['price'].value; p", "cannot narrow"),
        ("doc['prise'].value", r"did you mean \[price\]"),
        ("doc['name'].value", "text field"),
        ("params.nope * 2", "missing from params"),
        ("params.ids.add(1); 1", "params cannot be changed"),
        ("doc['price'].column", r"has no property \[column\]"),
        ("while (true) {}", "endless loop"),
        ("String s = 'a'; while (true) { s += s }", "at most 100,000 characters"),
        ("while (true) { def a = new double[100000] }", "128 MiB"),
    ],
)
def test_runtime_errors(source, message):
    with pytest.raises(ScriptError, match=message):
        run_script(source)
    assert run_script(source, []) == []


def test_infinite_loop_over_many_documents_is_rejected():
    with pytest.raises(ScriptError, match="endless loop"):
        run_script("double x = doc['price'].value; while (true) { x = Math.sin(x) }", np.zeros(1_000_000))


def test_loop_stops_when_caller_disconnects():
    is_waiting_values = iter([True, True, False])
    context = copy_context()
    context.run(call_is_active.set, lambda: next(is_waiting_values))
    with pytest.raises(DeadlineExceeded):
        context.run(run_script, "while (true) {}")


def test_reads_score():
    assert compile_script("true ? 1 : _score").reads_score
    assert not compile_script("params['_score'] // _score").reads_score


def test_batches_and_threads_agree():
    source = "double s = _score; for (x in doc['sizes']) { if (x > 9) return s; s += x } s * 2"
    docs = np.random.default_rng(0).integers(0, 4, 2 * BATCH_SIZE + 5)
    expected = np.array([9.0, 4, 3, 26])[docs].tolist()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: run_script(source, docs), range(4))) == [expected] * 4


def try_run_script(script, docs):
    try:
        return run_script(script["source"], docs, script["params"])
    except ScriptError:
        return None


def test_vectorized_run_matches_per_document_run():
    success_count = 0
    for seed in range(120):
        script = generate_script(random.Random(seed), FIELDS.field_types)
        single_results = [try_run_script(script, [doc]) for doc in range(4)]
        docs = [doc for doc in [3, 0, 1, 2, 0, 3] if single_results[doc]]
        assert try_run_script(script, docs) == pytest.approx([single_results[doc][0] for doc in docs]), script["source"]
        assert (try_run_script(script, range(4)) is None) == (None in single_results)
        success_count += None not in single_results
    assert success_count > 80


WORDS = """( ) [ ] { } , ; : ? ?: ?. . = += == < + - * / % && ! ++ >>> 0 1 -1 1.5 2L 1f 'a' 'tags' "" null true x l m
doc params _score if else for in return break new int def String List double[] (int) (def) .value .size() .length .add(
.get( .contains( .put( .lat .year Math.log( doc['tags'] doc['date'] doc['place'] doc['unused'] params.weights $("""
PRELUDE = "def x = doc['stock'].value ? 1 : 'a'; def l = [x, 2]; def m = ['a': l]; "
OPERANDS = st.recursive(
    st.sampled_from(
        ["0", "-1", "1.5", "'a'", "null", "true", "x", "l", "m", "doc", "params", "params.ids", "new Date()"]
        + [f"doc['{name}']{value}" for name in CATALOGUE for value in ("", ".value")]
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [f"({{}} {symbol} {{}})" for symbol in ["+", "/", "==", "<", "&", ">>", "&&", "?:", "? x :"]]
            + [f"{{}}.{name}({{}})" for name in ["get", "contains", "add", "indexOf", "equals", "containsKey"]]
            + ["{}[{}]", "({}[{}] += x)", "[{}, {}]", "[{}: {}]", "{}.arcDistance({}, 1)", "$({}, {})", "{}?.size()"]
            + ["{}.getOrDefault({}, x)", "{}.substring({})", "randomScore({}, {})", "Math.pow({}, {})", "((int) {})"]
        ),
        inner,
        inner,
    ),
    max_leaves=5,
)
SOURCES = (
    st.text(max_size=30)
    | st.lists(st.sampled_from(WORDS.split()), max_size=8).map(lambda words: PRELUDE + " ".join(words))
    | OPERANDS.map(lambda operand: f"{PRELUDE} def y = {operand}; 1")
)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(SOURCES, st.sampled_from([[0], [0, 2], [0, 1, 2, 3]]))
def test_any_source_returns_numbers_or_raises_script_error(source, docs):
    try:
        assert len(run_script(source, docs)) == len(docs)
    except ScriptError as error:
        assert error.line >= 1 and error.column >= 1


@pytest.mark.parametrize("value", [2**63, {1, 2}, "a" * 200_000], ids=["huge", "set", "long"])
def test_invalid_params_are_rejected(value):
    with pytest.raises(InvalidRequest):
        run_script("1", params={"value": value})


def test_nan_and_infinity_are_returned_unchanged():
    assert math.isnan(run_script("Math.sqrt(-1)")[0]) and run_script("-1 / 0.0")[0] == -math.inf


@pytest.mark.parametrize(
    ("branches", "expected"),
    [
        ("{ x += 2; }", [2, 1, 2, 1]),
        ("{ x = 3.0; } else { x += 1; }", [1.5, 1, 1.5, 1]),
        ("{ int y = 8; if (doc['count'].value > 0) x = y; else x = _score; }", [4, 1, 1.5, 1]),
    ],
)
def test_branch_affects_only_documents_that_take_it(branches, expected):
    assert run_script(f"def x = 2; if (doc['stock'].value) {branches} return x / 2") == expected
