"""Feeds mutated inputs to a parser. Anything but a result or an AlphafuseError is a failure.

python tests/stress/fuzz.py requests|scripts|dates [SECONDS] [SEED]
"""

import faulthandler
import json
import math
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from copy import deepcopy
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.recorded import CASES, DEFINITION, DOCUMENTS
from support.request_samples import HYBRID, PAGE, PROFILE
from support.script_generator import generate_script

from alphafuse.common.dates import format_date, parse_date, parse_duration, resolve_date
from alphafuse.common.errors import AlphafuseError, PermissionDenied
from alphafuse.engine.engine import Engine
from alphafuse.query.parsing import load_json, parse_profile

MEMORY_BYTES = 2**30  # in addition to the process's memory after warm-up
CPU_SECONDS = 3
HANG_SECONDS = 180  # native code does not see the timer's signal

FIELD_TYPES = {name: field["type"] for name, field in DEFINITION["mappings"]["properties"].items()}
NUMBERS = [0, -1, 1, 2, 0.5, -0.0, 1e-320, 1e38, 1e39, 1e308, -1e308, 9_999, 65_536, 2**31, 2**53 + 1, 2**63 - 1, 2**64]
TEXTS = ["", " ", "*", "a.b", "^", "name^", "*^1e40", "\0", "\ud800", "😀", "İß", "NaN", "Infinity", "1e999", "-0", "٣"]
TEXTS += [
    "100%",
    "-1<200%",
    "AUTO:0,0",
    "0km",
    "1e308mi",
    "91,181",
    "now/d",
    "0d",
    "_id",
    "_score",
    "_doc",
    "a " * 3000,
]
DATES = ["now", "now-30d/d", "2026-06-30||+1M/w", "9999-12-31T23:59:59.999Z", "0001-01-01||-1s", "2024-02-29||+1y"]
DATES += ["2026-03-29T02:30:00+01:00", "1700000000000", "-62135596800000", "30 Jun 2026", "2026-181", "1.5", "30d"]
DATE_TOKENS = [*"+-/|:.,TZ 019yMwdhHms٣\0", "||", "9999999999", "24", "60", "+18:00", "/w", "+1M", "PM", "e400"]
FORMATS = ["yyyy-MM-dd", "dd MMM yyyy", "epoch_second", "epoch_millis", "yyyy-DDD", "date_time||basic_date", "uuuu"]
FORMATS += ["yyyy-MM-dd['T'HH:mm[:ss[.SSS]]][XXX]", "EEE, d MMMM yy h:mm a Z", "strict_date_optional_time"]
FORMAT_TOKENS = [*"yuYMdDHhkKmsSaEeXxZzVw[]'-| ", "''", "||", "yyyy", "SSSSSSSSS", "strict_", "[d]", "[y]"]
ZONES = [None, "UTC", "+14:00", "-18", "America/Sao_Paulo", "Pacific/Apia", "Europe/Berlin", "America", "GMT+1"]
SCRIPT_TOKENS = (
    "while for do if else return break continue new def int long String List Map null true _score params doc"
)
SCRIPT_TOKENS += " ( ) [ ] { } ; , . ?. ?: ? : ++ += << >>> ! ~ - * / % == instanceof -> ' 0 -1 2147483648 1e999 1L 'a'"
SCRIPT_TOKENS += " [:] [] .add( .put( .size() .value .length .toString() .substring( Math.pow( while(true) int[] (char)"


class CpuTimeout(BaseException):
    pass


def mutate_tokens(rng, tokens, replacements):
    tokens = list(tokens)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 5])):
        start = rng.randint(0, len(tokens))
        end = start + rng.choice([0, 1, 1, 2, 8])
        repeats = rng.choice([2, 2, 3, 40, 2000])
        tokens[start:end] = rng.choice(
            [[], [rng.choice(replacements)], [rng.choice(replacements)], tokens[start:end] * repeats]
        )
    return "".join(tokens)[:100_000]


def iter_json_entries(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from iter_json_entries(value[key])


def reject_model(name):
    """A mutated request can name a reranker, which must not be looked up or downloaded."""
    raise PermissionDenied(f"the fuzzer loads no model, so not [{name}]")


class SearchTarget:
    def __init__(self, directory):
        rng = random.Random(0)
        self.engine = Engine(directory, model_policy=reject_model)
        self.engine.create_index("shop", DEFINITION | {"embedding": {"dimensions": 2}})
        self.engine.upsert("shop", [doc | {"_vector": [rng.gauss(), rng.gauss()]} for doc in DOCUMENTS])
        self.engine.warm_up()

    def search(self, body):
        for hit in self.engine.search("shop", body).hits:
            assert hit.score is None or math.isfinite(hit.score), f"a score of {hit.score}"


class RequestTarget(SearchTarget):
    def __init__(self, directory):
        super().__init__(directory)
        hybrid = {key: value for key, value in HYBRID.items() if key not in ("like", "rerank", "filter", "lexical")}
        hybrid |= {"text": "black laptop", "alpha": 0.5, "k1": 1.2, "method": None, "typos": True}
        queries = [{"hybrid": {key: value for key, value in hybrid.items() if value is not None}}, {"match_all": {}}]
        page = json.loads(json.dumps(PAGE).replace('"place"', '"location"').replace('"brand"', '"category"'))
        page |= {"collapse": {"field": "category"}, "size": 3}
        parts = [{key: value} for key, value in page.items()] + [{key: page[key] for key in ("sort", "search_after")}]
        self.seed_groups = [
            [case["body"] | {"size": 3} for case in CASES],
            [{"query": query} | part for query in queries for part in parts] + [PROFILE],
            [{"query": query} for query in [HYBRID["lexical"], *HYBRID["filter"], queries[0]]],
        ]
        self.parts = [(key, parent[key]) for parent, key in iter_json_entries(self.seed_groups)]
        self.parts_by_key = {}
        for key, part in self.parts:
            self.parts_by_key.setdefault(key, []).append(part)

    def generate_case(self, rng):
        body = deepcopy(rng.choice(rng.choice(self.seed_groups)))
        for _ in range(rng.choice([1, 1, 2, 3])):
            parent, key = rng.choice(list(iter_json_entries(body)))
            if isinstance(parent, dict) and rng.random() < 0.2:
                name, part = rng.choice([rng.choice(self.parts), (rng.choice(list(FIELD_TYPES)), parent.pop(key))])
                parent[str(name)] = deepcopy(part)
            else:
                parent[key] = deepcopy(self.generate_replacement(rng, key, parent[key]))
        text = json.dumps(body)
        return mutate_tokens(rng, text, [*'{}[]",:/*\\\n', '"""']) if rng.random() < 0.1 else text

    def generate_replacement(self, rng, key, old_value):
        same_key_value = rng.choice(self.parts_by_key.get(key, [None]))
        if isinstance(old_value, str) and rng.random() < 0.7:
            return rng.choice(
                [same_key_value, rng.choice([*TEXTS, *DATES, *FIELD_TYPES]), mutate_tokens(rng, old_value, TEXTS)]
            )
        if isinstance(old_value, int | float) and rng.random() < 0.7:
            return rng.choice(NUMBERS)
        arbitrary_value = rng.choice(
            [None, True, [], {}, rng.choice(NUMBERS), rng.choice(TEXTS), rng.choice(self.parts)[1]]
        )
        return rng.choice([same_key_value, same_key_value, arbitrary_value, [old_value] * rng.choice([1, 2, 50])])

    def run_case(self, text):
        body = load_json(text, relaxed=len(text) % 2 == 0)
        if isinstance(body, dict):
            parse_profile(body) if "curations" in body else self.search(body)


class ScriptTarget(SearchTarget):
    def generate_case(self, rng):
        script = generate_script(rng, FIELD_TYPES)
        tokens = re.findall(r"'[^']*'|\w+|\s+|.", script["source"])
        replacements = [f" {replacement} " for replacement in SCRIPT_TOKENS.split()]
        # Swapping a name or number usually still parses, and so exercises the compiler and execution.
        word_indices = [
            token_index for token_index, token in enumerate(tokens) if token[0].isalnum() or token[0] == "'"
        ]
        for token_index in rng.sample(word_indices, rng.choice([0, 1, 1, 2])):
            tokens[token_index] = rng.choice(
                [tokens[rng.choice(word_indices)], str(rng.choice(NUMBERS)), rng.choice(replacements)]
            )
        if rng.random() < 0.3:
            name = rng.choice(list(script["params"]))
            script["params"] = script["params"] | {name: rng.choice([*NUMBERS, *TEXTS, None, [], {}, [[1]]])}
        return script | {"source": mutate_tokens(rng, tokens, replacements) if rng.random() < 0.5 else "".join(tokens)}

    def run_case(self, script):
        self.search({"query": {"script_score": {"query": {"match": {"name": "laptop"}}, "script": script}}})


class DateTarget:
    def __init__(self, directory):
        pass

    def generate_case(self, rng):
        formats = rng.choice([None, mutate_tokens(rng, rng.choice(FORMATS), FORMAT_TOKENS)])
        zone = rng.choice(ZONES)
        text = rng.choice(DATES)
        if formats and rng.random() < 0.7:
            try:
                text = format_date(rng.randint(-(2**46), 2**48), formats) + rng.choice(["", "||+1M/d"])
            except AlphafuseError:
                return text, formats, zone, False
        value = rng.choice([*NUMBERS, math.nan]) if rng.random() < 0.05 else mutate_tokens(rng, text, DATE_TOKENS)
        return value, formats, zone and mutate_tokens(rng, zone, DATE_TOKENS), rng.random() < 0.5

    def run_case(self, case):
        value, formats, zone, round_up = case
        for parse in (lambda: parse_duration(value), lambda: parse_date(value, formats)):
            try:
                assert isinstance(parse(), int)
            except AlphafuseError as error:
                assert str(error)
        millis = resolve_date(value, 1_782_777_600_000, formats=formats, time_zone=zone, round_up=round_up)
        assert abs(millis) < 2**63 and isinstance(format_date(millis, formats), str)


def run_with_timeout(target, case):
    """Returns "answered" or "refused", or raises."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        target.run_case(case)
    except AlphafuseError as error:
        assert str(error), "the error has no message"
        return "refused"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "answered"


def raise_cpu_timeout(*_):
    # JIT compilation time is not caused by the input.
    if not any("numba" in frame.filename for frame in traceback.extract_stack()):
        raise CpuTimeout(f"more than {CPU_SECONDS} s of CPU")


def run_fuzzer(target, seconds, seed):
    baseline_bytes = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (baseline_bytes + MEMORY_BYTES, resource.RLIM_INFINITY))
    signal.signal(signal.SIGPROF, raise_cpu_timeout)
    rng, counts, failure_locations = random.Random(seed), {"answered": 0, "refused": 0, "failed": 0}, set()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        case = None
        try:
            case = target.generate_case(rng)
            counts[run_with_timeout(target, case)] += 1
        except (Exception, CpuTimeout) as error:
            counts["failed"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            if (location := (type(error), frames[-1].filename, frames[-1].lineno)) not in failure_locations:
                failure_locations.add(location)
                print(f"FAILED {case!a:.3000}\n{''.join(traceback.format_list(frames[-4:]))}{error!a:.300}\n")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"seed {seed}, {seconds:g} s, {time.process_time():.0f} s of CPU, peak {peak} MiB: {counts}")
    return counts["failed"]


def main(name, seconds="600", seed=None):
    sys.stdout.reconfigure(line_buffering=True)
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as directory:
        target = {"requests": RequestTarget, "scripts": ScriptTarget, "dates": DateTarget}[name](directory)
        return min(1, run_fuzzer(target, float(seconds), int(seed or random.randrange(2**32))))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
