"""`alphafuse migrate`. The source is an alphafuse HTTP server; `make duel` also copies from OpenSearch."""

import json
from pathlib import Path

import pytest
import trustme
from support.servers import send_request

from alphafuse import Engine
from alphafuse.query.parsing import parse_request
from alphafuse.service.admission.settings import ServerSettings
from alphafuse.service.cli import main, terminal
from alphafuse.service.migration import source
from alphafuse.service.migration.checking import check_definition, check_search
from alphafuse.service.migration.comparison import compare_responses
from alphafuse.service.migration.request_files import read_requests
from alphafuse.service.server.lifecycle import run_server

PROPERTIES = {"title": {"type": "text", "analyzer": "english"}, "code": {"type": "keyword"}}
DEFINITION = {"settings": {"number_of_shards": 2}, "mappings": {"properties": PROPERTIES}}
TITLES = ["quiet fan", "ceiling fans", "garden hose", "fan heater for a garage", "desk lamp"]
SEARCH = {"query": {"match": {"title": "fans"}}, "aggs": {"codes": {"terms": {"field": "code"}}}}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("source"), ServerSettings(port=0, http_port=0)) as addresses:
        url = addresses.http
        send_request(url, "PUT", "/shop-1", DEFINITION | {"aliases": {"shop": {}}, "embedding": False})
        for doc_id, title in enumerate(TITLES):
            assert (
                send_request(url, "PUT", f"/shop/_doc/{doc_id}", f'{{"title": "{title}", "code": 1.10}}').status == 201
            )
        yield url


@pytest.fixture
def migrate(tmp_path, monkeypatch, capsys):
    """Returns the exit code, and the output of `--json` or else all the text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALPHAFUSE_DEBUG", "1")
    monkeypatch.setattr(source, "_PAGE_SIZE", 2)
    terminal.get_console.cache_clear()

    def migrate(*arguments):
        exit_code, (output, errors) = main(["migrate", "--data", "data", *arguments]), capsys.readouterr()
        return exit_code, json.loads(output) if "--json" in arguments else output + errors

    return migrate


def write_lines(name, *values):
    Path(name).write_text("".join(f"{json.dumps(value)}\n" for value in values))
    return name


def test_every_unsupported_key_of_a_search_is_listed_once():
    clauses = [
        {"constant_score": {"filter": {"regexp": {"code": "a.*"}}}},
        {"match": {"title.english": {"query": "fan", "cutoff_frequency": 0.1, "fuzzy_rewrite": "top_terms_5"}}},
        {"terms": {"code": ["a"], "boost": "high"}},
        {"function_score": {"functions": [{"weight": 2}, {"weight": 3, "script_score": {"script": "1 +"}}]}},
    ]
    facets = {"all": {"global": {}, "aggs": {"days": {"date_histogram": {}}}}}
    keys = check_search({"query": {"bool": {"must": clauses}}, "aggs": facets, "rescore": {}, "size": 20_000})
    assert {key.path for key in keys} == {
        "query.bool.must[0].constant_score.filter.regexp",
        "query.bool.must[1].match.title.english.cutoff_frequency",
        "query.bool.must[1].match.title.english.fuzzy_rewrite",
        "query.bool.must[2].terms.boost",
        "query.bool.must[3].function_score.functions[1].script_score",
        "aggs.all.global",
        "aggs.all.aggs.days.date_histogram",
        "rescore",
        "size",
    }
    assert len(keys) == 9 and keys[0].alternative == "use [wildcard] or [prefix]"


def test_a_refused_stage_is_not_reported_again_where_it_is_used():
    analysis = {
        "filter": {"dictionary": {"type": "hunspell", "locale": "en"}},
        "analyzer": {"paths": {"tokenizer": "path_hierarchy", "filter": ["kstem", "dictionary", "icu_folding"]}},
    }
    properties = {
        "title": {"type": "text", "analyzer": "paths", "boost": 2},
        "type": {"type": "ip", "copy_to": "title"},
        "_id": {"type": "keyword"},
    }
    unsupported, remainder = check_definition(
        {
            "aliases": {"tenant": {"filter": {"match_all": {}}}},
            "settings": {"index": {"analysis": analysis, "uuid": "a"}, "index.sort.field": "title"},
            "mappings": {"properties": properties},
        }
    )
    assert sorted(key.path for key in unsupported) == [
        "aliases.tenant.filter",
        "mappings.properties._id",
        "mappings.properties.title.boost",
        "mappings.properties.type.type",
        "settings.analysis.analyzer.paths.filter[0]",
        "settings.analysis.analyzer.paths.filter[2]",
        "settings.analysis.analyzer.paths.tokenizer",
        "settings.analysis.filter.dictionary.type",
        "settings.sort",
    ]
    assert check_definition(remainder).unsupported == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_console_text_is_split_into_requests(tmp_path, encoding):
    text = """# The index {
PUT /shop
{"mappings": {}}  // empty
DELETE old
GET shop/_search?size=1
{
  # a "comment
  "query": {"match": {"title": \"\"\"a "}" # b\"\"\"}}
}
POST _msearch
{"index": "other"}
{"size": 2}
"""
    (path := tmp_path / "console.txt").write_text(text, encoding, newline="\r\n")
    assert [(saved.origin.rpartition(":")[2], *saved[1:]) for saved in read_requests(path)] == [
        ("3", "definition", {"mappings": {}}, "shop", ()),
        ("4", "other", {}, None, ()),
        ("6", "search", {"query": {"match": {"title": 'a "}" # b'}}}, "shop", ("size",)),
        ("12", "search", {"size": 2}, "other", ()),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no index definition"),
        ('{"size": 1}\n{"size": 1,}', "line 2"),
        ('{"size": 1}\n\n{"query": {', "line 3"),
        ("curl -X GET localhost", "line 1: expected JSON"),
        ('{"error": {}, "status": 404}', "holds a response"),
    ],
)
def test_a_malformed_file_names_its_line(migrate, text, message):
    Path("requests.json").write_text(text)
    exit_code, output = migrate("requests.json")
    assert exit_code == 2 and message in output


def test_searches_are_checked_against_their_definition(migrate):
    definition = write_lines("index.json", {"shop-1": DEFINITION})
    assert migrate(definition, write_lines("good.jsonl", SEARCH, {"sort": "mapped_later"}))[0] == 0
    bad_search = {"query": {"term": {"_index": "shop"}}, "aggs": {"titles": {"terms": {"field": "title"}}}}
    exit_code, output = migrate(definition, write_lines("bad.jsonl", SEARCH, bad_search), "--json")
    assert exit_code == 1
    assert [
        (report["origin"], sorted(key["path"] for key in report["unsupported"])) for report in output["requests"]
    ] == [
        ("index.json:1", []),
        ("bad.jsonl:1", []),
        ("bad.jsonl:2", ["aggs.titles.terms", "query.term._index"]),
    ]


def test_an_index_is_copied_and_searches_are_replayed(migrate, url):
    searches = write_lines("searches.jsonl", SEARCH, {"size": 2}, {"index": "other", "body": SEARCH})
    exit_code, output = migrate(f"{url}/shop", searches, "--model", "none", "--json")
    assert (exit_code, output["outcomes"]) == (0, {"same": 2, "skipped": 1})
    assert output["copy"] == {
        "index": "shop-1",
        "documents": 5,
        "vectors": 0,
        "aliases": ["shop"],
        "skipped_aliases": [],
    }
    assert "exists" in migrate(f"{url}/shop")[1]
    with Engine("data") as engine:
        assert len(engine.describe_index("shop").shards) == 2
        assert engine.search("shop", {"query": {"term": {"code": "1.10"}}}).total == 5
        engine.delete("shop", ["0"])
    exit_code, output = migrate(f"{url}/shop", searches, "--no-copy")
    assert exit_code == 1
    assert "total: actual 2; expected 3" in output and "aggregations.codes.buckets[0].doc_count: actual 2" in output


def test_a_copy_is_embedded_by_default(migrate, url):
    assert migrate(f"{url}/shop", "--name", "copy", "--shards", "1", "--json")[1]["copy"]["vectors"] == 5
    with Engine("data") as engine:
        assert engine.search("copy", "watering the lawn").hits[0].source["title"] == "garden hose"


@pytest.mark.parametrize("is_interrupted", [True, False])
def test_an_incomplete_copy_leaves_nothing(migrate, url, monkeypatch, is_interrupted):
    scroll_documents = source.SourceIndex.scroll_documents

    def scroll_one_page(source_index):
        yield next(scroll_documents(source_index))
        if is_interrupted:
            raise KeyboardInterrupt

    monkeypatch.setattr(source.SourceIndex, "scroll_documents", scroll_one_page)
    exit_code, output = migrate(f"{url}/shop", "--model", "none")
    assert exit_code == 130 if is_interrupted else "has 5 documents, but its scroll returned 2" in output
    assert not [*Path("data/indexes").iterdir(), *Path("data").glob("migration*")]


def test_a_filtered_source_and_an_unsupported_schema_stop_the_copy(migrate, url):
    send_request(url, "PUT", "/partial", {"mappings": {"_source": {"includes": ["code"]}}, "embedding": False})
    assert "--allow-partial-source" in migrate(f"{url}/partial", "--model", "none")[1]
    exit_code, output = migrate(f"{url}/shop", "--schema", write_lines("index.json", {"mappings": {"_all": {}}}))
    assert exit_code == 1 and "mappings._all" in output and not Path("data").exists()


def test_tls_and_credentials(migrate, tmp_path, monkeypatch):
    authority, secret = trustme.CA(), "a-long-secret-key-0123456789"
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    with Engine("source") as engine:
        engine.create_index("shop", {"embedding": False})
    settings = ServerSettings(port=0, http_port=0, tls_certificate=pem, tls_key=pem, admin_keys=(secret,))
    with run_server(tmp_path / "source", settings) as addresses:
        arguments = f"{addresses.http}/shop", "--model", "none", "--ca-file", "ca.pem"
        assert "--ca-file" in migrate(*arguments[:3])[1]
        assert "requires valid credentials" in migrate(*arguments)[1]
        exit_code, output = migrate(arguments[0].replace("//", f"//user:{secret}@"))
        assert exit_code == 2 and secret not in output
        for index, variable in enumerate(["ALPHAFUSE_SOURCE_PASSWORD", "ALPHAFUSE_SOURCE_API_KEY"]):
            monkeypatch.setenv(variable, secret)
            assert migrate(*arguments, "--name", f"copy{index}") == (
                0,
                f"Copied copy{index}: 0 documents, 0 vectors.\n",
            )


@pytest.mark.parametrize(
    ("actual_hits", "score_factor", "differences"),
    [
        ({"b": 2.0, "a": 2.0, "c": 1.0}, 1, []),
        ({"a": 2.0, "b": 2.0, "other": 1.0}, 1, []),  # the tie continues on the next page
        ({"a": 2.0, "other": 2.0, "c": 1.0}, 1, ["ids[1]: actual other; expected b"]),
        ({"a": 2.0, "c": 2.0, "b": 1.0}, 1, ["ids[1]: actual c; expected b"]),
        ({"a": 2.0, "b": 2.0, "c": 1.5}, 1, ["scores[2]: actual 1.5; expected 1.0"]),
        ({"b": 4.4, "a": 4.4, "c": 2.2}, 2.2, []),
    ],
)
def test_only_tied_hits_may_differ_in_order(actual_hits, score_factor, differences):
    def build_response(scores):
        return {"hits": {"total": {"value": 9}, "hits": [{"_id": key, "_score": scores[key]} for key in scores]}}

    expected = build_response({"a": 2.0, "b": 2.0, "c": 1.0})
    assert compare_responses(parse_request({}), build_response(actual_hits), expected, score_factor) == differences


@pytest.mark.parametrize(("group", "differences"), [("fans", []), ("lamps", ["ids[0]: actual b; expected a"])])
def test_a_collapsed_group_may_show_another_tied_document(group, differences):
    def build_response(doc_id, group):
        return {"hits": {"total": 1, "hits": [{"_id": doc_id, "_score": 1.0, "fields": {"family": [group]}}]}}

    request = parse_request({"collapse": {"field": "family"}})
    assert compare_responses(request, build_response("b", group), build_response("a", "fans")) == differences
