import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support.servers import COMMAND

from alphafuse.engine.engine import Engine
from alphafuse.ingest import loading
from alphafuse.service.cli import main, terminal

CATALOGUE = """sku,code,title,brand,price
A-1,x1,Quiet desk fan for the office,Breeze,20.5
A-2,x2,Loud floor fan for the garage,Gale,45
A-3,x3,Long garden hose with a nozzle,Gale,15
"""


class CliResult(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def ids(self):
        return [hit["id"] for hit in self.json["hits"]]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a temporary directory that contains only shop.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ALPHAFUSE_DATA", raising=False)
    monkeypatch.setenv("ALPHAFUSE_DEBUG", "1")
    Path("shop.csv").write_text(CATALOGUE)
    terminal.get_console.cache_clear()

    def run(command, *arguments):
        return CliResult(main([*command.split(), *map(str, arguments)]), *capsys.readouterr())

    return run


@pytest.fixture
def shop(run):
    assert run("index shop shop.csv --model none --json").json["created"] == 3
    return run


def test_search_reports_price_constraints(shop):
    assert "Filtered by “under 30”: price < 30" in shop("search shop", "fan under 30").out
    result = shop("search shop --json", "fan under 30")
    assert (result.ids, result.json["constraints"]) == (["A-1"], [{"text": "under 30", "field": "price", "lt": 30}])


def assert_usage_error(result, expected_text):
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1) and expected_text in result.err


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from alphafuse.service.cli import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "search" in process.stdout and not {"numpy", "grpc", "rich", "uvicorn"} & set(process.stderr.split())


def test_index_prints_the_schema_and_search_the_scores(run):
    indexed = run("index shop shop.csv --model none").out
    assert all(words in indexed for words in ("ids from sku", "searched ×3", "lexical only", "3 created"))
    output = run("search shop", "quiet fan", "--show", "price", "--explain").out
    assert all(words in output for words in ("bm25", "fused", "Quiet desk fan", "20.5", "1 match", "└──"))
    assert "2 matches" in run("search shop fan").out
    assert "“garden”" in run("search shop gardan").out
    assert "3 documents" in run("describe shop").out and "shop" in run("list").out


def test_indexing_again_updates_what_changed_and_prunes_what_is_gone(run):
    run("index shop shop.csv --model none --id code")
    Path("shop.csv").write_text("sku,code,title,price,weight\nA-1,x1,Quiet desk fan,19,2\nA-4,x4,Camping stove,30,1\n")
    first, second = (run(f"index shop shop.csv --json {flag}").json for flag in ("", "--prune --max-prune-ratio 0.5"))
    assert [first[key] for key in ("created", "updated", "deleted")] == [1, 1, 0]
    assert [second[key] for key in ("created", "updated", "unchanged", "deleted")] == [0, 0, 2, 2]
    assert run("search shop --json --filter", '{"range": {"weight": {"gt": 1}}}').ids == ["x1"]


def test_an_interrupted_run_resumes(run, monkeypatch):
    monkeypatch.setattr(loading, "_BATCH_SIZE", 2)
    upsert = Engine.upsert

    def interrupt_second_batch(engine, name, batch):
        if len(batch) == 1:
            raise KeyboardInterrupt
        return upsert(engine, name, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "upsert", interrupt_second_batch)
        assert run("index shop shop.csv --model none").code == 130
    resumed = run("index shop shop.csv --model none --json").json
    assert (resumed["unchanged"], resumed["created"]) == (2, 1)


@pytest.mark.parametrize(
    ("vectors", "expected_text"),
    [
        (np.eye(2), "2 rows, for 3 documents"),
        (np.diag([1, 0, 1]), "row 1 (counting from 0) is all zero"),
        (np.diag([1, 1, np.nan]), "row 2 (counting from 0) has NaN"),
        (np.diag([1e300, 1, 1]), "row 0"),
        (np.ones(3), "rows and columns"),
        (np.array([[{}]] * 3), "not a NumPy"),
    ],
)
def test_bad_vectors_write_nothing(run, vectors, expected_text):
    np.save("vectors.npy", vectors)
    assert_usage_error(run("index shop shop.csv --vectors vectors.npy"), expected_text)
    assert not Path("alphafuse-data").exists()


def test_user_supplied_vectors(run):
    np.save("vectors.npy", np.eye(3, dtype=np.float16))
    assert run("index shop shop.csv --vectors vectors.npy --json").json["definition"]["embedding"] == {"dimensions": 3}
    Path("body.json").write_text('{"query": {"hybrid": {"vector": [0, 0.1, 1], "alpha": 1}}} // nearest first')
    assert run("search shop --body body.json --json").ids == ["A-3", "A-2", "A-1"]
    np.save("vectors.npy", np.ones((3, 4)))
    assert_usage_error(run("index shop shop.csv --vectors vectors.npy"), "4 dimensions, but the index has 3")


def test_a_bad_last_line_writes_nothing(shop, monkeypatch):
    monkeypatch.setattr(loading, "_BATCH_SIZE", 1)
    Path("more.jsonl").write_text('{"sku": "B-1", "title": "Camping stove"}\n{"sku": "B-2", "title": \n')
    assert_usage_error(shop("index shop more.jsonl"), "line 2")
    assert shop("describe shop --json").json["documents"] == 3


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("index shop missing.csv", "missing.csv"),
        ("index shop shop.csv --model intfloat/e5-small-v2", "`alphafuse reindex shop --model intfloat/e5-small-v2`"),
        ("index shop shop.csv --schema keyword.json", "reindex shop --schema"),
        ("index other shop.csv --schema shop.csv", "shop.csv: invalid JSON at line 1"),
        ("index ../other shop.csv --model none --json", "../other"),
        ("search shops fan", "shops"),
        ("search shop fan --alpha 1.5", "alpha"),
        ("search shop fan --alpha high", "--alpha"),
        ("search shop fan --filter {", "--filter"),
        ("search shop fan --body keyword.json", "--body"),
        ("search shop --alpha 1", "TEXT"),
        ("search shop fan --data nowhere", "no data directory [nowhere]"),
        ("reindex shop", "--schema, --model"),
        ("backup shop shop.csv", "--overwrite"),
        ("restore copy shop.csv", "backup"),
        ("profile default shop nothing", "nothing"),
        ("serve --threads 0", "threads"),
        ("serve --tls-certificate shop.csv --tls-key shop.csv", "PEM"),
        ("serach", "serach"),
    ],
)
def test_bad_input_is_one_line_and_exit_code_2(shop, command, expected_text, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("alphafuse.service.admission.logs.configure_json_logging", lambda _level: None)
    Path("keyword.json").write_text('{"mappings": {"properties": {"price": {"type": "keyword"}}}}')
    assert_usage_error(shop(command), expected_text)


def test_second_writer_exits_with_code_1_and_readers_still_work(shop):
    with Engine("alphafuse-data"):
        assert shop("drop shop").code == 1
        assert shop("search shop hose --json").ids == ["A-3"]


def test_product_text_is_escaped(run):
    title = "[bold red]fan[/] :smile: \x1b]0;title\x07 \x9b2J [/oops]"
    Path("odd.jsonl").write_text(json.dumps({"_id": "[i]\x1b[2J", "title": title, "[b]\x1b[0m": 1}) + "\n")
    output = run("index odd odd.jsonl --model none").out + run("search odd fan --explain --show title").out
    assert "[bold red]fan[/] :smile:" in output and not {"\x1b", "\x07", "\x9b"} & set(output)
    assert run("search odd fan --json").json["hits"][0]["source"]["title"] == title


def test_rules_synonyms_and_profiles(shop):
    rules = '[{"filter": {"term": {"sku": "A-2"}}, "script_score": {"script": """\n100\n"""}}]'
    Path("rules.json").write_text(rules)
    Path("profile.json").write_text(f'{{"rules": {rules}}}')
    Path("synonyms.txt").write_text("hose, pipe\n")
    search = ("search shop --json", "fan")
    assert shop(*search).ids == ["A-1", "A-2"] and shop(*search, "--rules", "rules.json").ids == ["A-2", "A-1"]
    assert shop("profile save shop loud profile.json").code == 0
    assert shop(*search).ids[0] == "A-1" and shop(*search, "--ranking-profile", "loud").ids[0] == "A-2"
    assert shop("profile default shop loud").code == 0 and shop(*search).ids[0] == "A-2"
    assert "loud (default)" in shop("profile list shop").out
    assert shop("profile delete shop loud").code == 0 and shop(*search).ids[0] == "A-1"
    assert shop("synonyms shop synonyms.txt").code == 0 and shop("synonyms shop").out == "hose, pipe\n"
    assert shop("search shop pipe --json").ids == ["A-3"]


def test_backup_restore_export_reindex_check_and_drop(shop):
    assert shop("backup shop shop.backup").code == 0
    assert shop("restore copy shop.backup --data other --json").json["documents"] == 3
    exported = shop("export shop").out
    assert exported.count("\n") == 3 and shop("export copy --data other").out == exported
    assert shop("export shop shop.jsonl --json").json["documents"] == 3
    assert shop("index shop shop.jsonl --json").json["unchanged"] == 3
    assert shop("backup nothing failed.backup").code == 2 and not list(Path().glob("*failed*"))
    Path("schema.json").write_text('{"settings": {"similarity": {"default": {"type": "BM25", "b": 0}}}}')
    assert "similarity" in shop("reindex shop --schema schema.json --json").json["definition"]["settings"]
    assert shop("check shop --json").json["damaged"] == []
    assert shop("drop shop").code == 0 and shop("list --json").json == []


def test_only_reindex_changes_the_number_of_shards(shop):
    assert_usage_error(
        shop("index shop shop.csv --shards 2"), "number_of_shards 1; to change that, run `alphafuse reindex"
    )
    assert_usage_error(shop("reindex shop --shards 0"), "--shards")
    assert shop("reindex shop --shards 2").code == 0
    assert "Shard 1: " in shop("describe shop").out
    assert shop("index shop shop.csv --json").json["unchanged"] == 3


def test_reindex_changes_only_the_fields_that_it_names(shop):
    before = shop("describe shop --json").json["definition"]["mappings"]
    Path("schema.json").write_text('{"mappings": {"properties": {"price": {"type": "keyword"}}}}')
    before["properties"]["price"] = {"type": "keyword"}
    assert shop("reindex shop --schema schema.json --json").json["definition"]["mappings"] == before
    assert shop("search shop breeze --json").ids == ["A-1"]


def test_the_demo_shows_each_stage_changing_the_results(tmp_path):
    def run_demo(*flags):
        return subprocess.run(
            [*COMMAND, "demo", "--data", tmp_path, *flags], capture_output=True, text=True, check=True
        )

    output = run_demo()
    assert "invented" in output.stdout and "风扇" in output.stdout and output.stderr == ""
    orders = [tuple(hit["id"] for hit in step["hits"]) for step in json.loads(run_demo("--json").stdout)]
    assert len(set(orders)) == 5 and all(len(order) == 5 for order in orders)
