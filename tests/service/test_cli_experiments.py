import json

import pytest
from support.judged_shop import create_shop_index, generate_queries, judge_by_settings

from alphafuse import Engine
from alphafuse.service.cli import main


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Engine("data") as engine:
        create_shop_index(engine)
        queries = judge_by_settings(engine, generate_queries(20), alpha=0.9)
    lines = [json.dumps({"_id": query["id"], "text": query["text"], "vector": query["vector"]}) for query in queries]
    (tmp_path / "queries.jsonl").write_text("\n".join(lines))
    lines = [f"{query['id']} 0 {doc} {grade}" for query in queries for doc, grade in query["grades"].items()]
    (tmp_path / "qrels").write_text("\n".join([*lines, "q0 0 gone 0"]))

    def run(command, *options):
        code = main([command, "shop", "--queries", "queries.jsonl", "--qrels", "qrels", "--data", "data", *options])
        return code, *capfd.readouterr()

    return run


def test_tune_saves_a_profile_that_eval_then_uses(run, tmp_path):
    before = json.loads(run("eval", "--json")[1])["metrics"]["ndcg@10"]
    tuning = json.loads(run("tune", "--json", "--save", "tuned", "--default", "--report", "report.html")[1])
    assert tuning["best_alpha"] == pytest.approx(0.9, abs=0.05)
    assert tuning["curve"][50]["alpha"] == 0.5
    assert tuning["curve"][50]["value"] == pytest.approx(before)
    assert tuning["verdict"] in (tmp_path / "report.html").read_text(encoding="utf-8")

    code, output, errors = run("eval", "--run", "run.txt", "--run-depth", "12")
    assert (code, output.split()[-6]) == (0, "1.0000")
    assert "[gone]" in errors
    assert len((tmp_path / "run.txt").read_text().splitlines()) == 20 * 12
    assert "cannot tell the tuned settings from the present ones" in run("tune")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune", "--default"], "--save"),
        (["train", "--clicks", "log"], "either --qrels"),
        (["eval", "--baseline", "qrels"], "is not the output of"),
        (["tune", "--report", "nowhere/report.html"], "no directory"),
        (["eval", "--run", "qrels"], "one of the inputs"),
        (["eval", "--hybrid", '{"metod": "rrf"}'], "did you mean [method]"),
    ],
)
def test_invalid_options_are_rejected(run, arguments, message):
    code, output, errors = run(*arguments)
    assert (code, output) == (2, "")
    assert message in errors


@pytest.mark.parametrize("baseline", ["baseline.json", "run.txt"])
def test_a_significant_loss_to_the_baseline_exits_with_1(run, tmp_path, baseline):
    (tmp_path / "baseline.json").write_text(run("eval", "--alpha", "0.9", "--json", "--run", "run.txt")[1])
    code, output, _ = run("eval", "--alpha", "0.9", "--baseline", baseline)
    assert code == 0 and "Not clearly different" in output and "lost" not in output
    code, output, _ = run("eval", "--baseline", baseline, "--json")
    result = json.loads(output)
    assert (code, result["gain"]["outcome"], result["gain"]["before"]) == (1, "worse", pytest.approx(1))
    assert len(result["losses"]) == sum(query["metrics"]["ndcg@10"] < 0.9999 for query in result["per_query"])
    code, output, _ = run("eval", "--baseline", baseline)
    assert code == 1 and result["losses"][0]["text"] in output and "Worse than the baseline" in output


def test_train_overwrites_no_profile_unless_a_model_wins(run):
    run("tune", "--save", "tuned", "--default")
    code, output, _ = run("train", "--save", "tuned")
    assert code == 0 and "No trained model beats" in output and "tuned is unchanged" in output
