PYTHON ?= python$(shell cat .python-version)
# `make BIN=DIRECTORY` uses the tools of another environment, and installs nothing.
BIN := .venv/bin
ifeq ($(BIN),.venv/bin)
BASE_INSTALL := .venv/base-installed
DEV_INSTALL := .venv/installed
BENCH_INSTALL := .venv/peers-installed
endif
PIP_INSTALL := $(BIN)/pip install --quiet --constraint requirements.lock --editable
# The benchmarks' public data sets, and where they keep their indexes: see docs/performance.md.
DATA ?= data
WORK ?= build/benchmarks
# More options for the benchmarks, such as BENCH='--only usual_assembly' or BENCH='--opensearch URL'.
BENCH ?=
LIBRARIES ?= build/libraries
MODELS := sentence-transformers/all-MiniLM-L6-v2 sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
OPENSEARCH ?= http://127.0.0.1:19200
# Applications' index definitions and searches, for `make duel`.
REQUESTS ?= tests/conformance/applications.jsonl
# The last release. The gRPC contract must stay compatible with it.
RELEASED_COMMIT := f294888b3d50af4b7f07a11340aae59958103896

FUZZ_TARGETS := stress-fuzz-requests stress-fuzz-scripts stress-fuzz-dates
STRESS_TARGETS := stress-kills stress-full-disk stress-histories stress-scopes $(FUZZ_TARGETS) stress-budget stress-soak
# The duration of each fuzzer, of stress-budget and of stress-soak.
STRESS_SECONDS ?= 600

.PHONY: demo example-go example-node test test-cluster test-deploy test-libraries lock lint format proto dictionaries duel stress $(STRESS_TARGETS) bench

demo: $(BASE_INSTALL)
	$(BIN)/alphafuse demo

# Runs an example client against a server that has the sample catalogue.
RUN_CLIENT := $(BIN)/python examples/run_client.py build/example-data

# Needs Go, with protoc-gen-go and protoc-gen-go-grpc on the PATH. It builds in a copy, where Go completes go.mod.
example-go: $(DEV_INSTALL)
	mkdir -p build/go/alphafusev1
	cp examples/go/* build/go
	$(BIN)/python -m grpc_tools.protoc -Iproto --go_out=paths=source_relative:build/go/alphafusev1 \
		--go-grpc_out=paths=source_relative:build/go/alphafusev1 alphafuse.proto
	GOFLAGS=-mod=mod go -C build/go build -o search .
	$(RUN_CLIENT) build/go/search

example-node: $(BASE_INSTALL)
	cd examples/node && npm install --no-audit --no-fund
	$(RUN_CLIENT) node examples/node/search.mjs

test: $(DEV_INSTALL)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# On a real Ray cluster. It has no network, so the models are fetched first.
test-cluster: $(DEV_INSTALL)
	$(BIN)/python -c 'import sys; from alphafuse.models.encoder import load_encoder; [*map(load_encoder, sys.argv[1:])]' $(MODELS)
	tests/cluster/offline $(BIN)/pytest tests/cluster

# The Dockerfile's steps, and the small installs. It needs root.
test-deploy: $(DEV_INSTALL)
	$(BIN)/pytest tests/deploy

# The latest LangChain, LlamaIndex, Haystack and django-opensearch-dsl against a server, in their own environment.
test-libraries: $(DEV_INSTALL)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(LIBRARIES)
	$(BIN)/uv pip install --quiet --upgrade --python $(LIBRARIES) --requirement tests/libraries/requirements.txt
	SERVER_PYTHON=$(BIN)/python $(LIBRARIES)/bin/pytest --confcutdir tests/libraries tests/libraries

# Pins the latest release of every dependency, the extras' too.
lock: $(DEV_INSTALL)
	$(BIN)/uv pip compile --quiet --upgrade --all-extras --no-annotate --python-platform linux --python $(BIN)/python \
		--custom-compile-command 'make lock' --output-file requirements.lock pyproject.toml

lint: $(DEV_INSTALL)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/buf lint
	@git cat-file -e $(RELEASED_COMMIT) 2>/dev/null || { echo "buf breaking needs commit $(RELEASED_COMMIT)," \
		"which this checkout lacks: use a full clone, or run 'git fetch --unshallow'" >&2; exit 1; }
	git archive $(RELEASED_COMMIT) proto | $(BIN)/buf breaking --against '-#format=tar,subdir=proto'

format: $(DEV_INSTALL)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

proto: $(DEV_INSTALL)
	mkdir -p build
	$(BIN)/python -m grpc_tools.protoc -Ialphafuse/proto=proto --python_out=build --pyi_out=build \
		--grpc_python_out=build alphafuse/proto/alphafuse.proto
	mv build/alphafuse/proto/* proto/

dictionaries: $(DEV_INSTALL)
	$(BIN)/python -m alphafuse.analysis.dictionaries.extraction

# Differential tests: generated requests against a live OpenSearch.
duel: $(DEV_INSTALL)
	$(BIN)/python tests/differential_queries.py $(OPENSEARCH)
	$(BIN)/python tests/differential_storefront.py $(OPENSEARCH)
	$(BIN)/python tests/differential_suggestions.py $(OPENSEARCH)
	$(BIN)/python tests/differential_analysis.py $(OPENSEARCH)
	$(BIN)/python tests/differential_nested.py $(OPENSEARCH)
	$(BIN)/python tests/differential_migration.py $(OPENSEARCH) $(REQUESTS)

# The long runs that the default tests only sample. `make -j stress` runs them in parallel.
stress: $(STRESS_TARGETS)

$(STRESS_TARGETS): $(DEV_INSTALL)

stress-kills:
	$(BIN)/python tests/stress/kills.py 200

stress-full-disk:
	$(BIN)/python tests/stress/full_disk.py 10

stress-histories:
	HISTORIES=100 $(BIN)/pytest tests/engine/test_histories.py

stress-scopes:
	SCOPE_SEEDS=20 $(BIN)/pytest tests/service/test_scope_isolation.py

$(FUZZ_TARGETS): stress-fuzz-%:
	$(BIN)/python tests/stress/fuzz.py $* $(STRESS_SECONDS)

stress-budget:
	$(BIN)/python tests/stress/budget.py --seconds $(STRESS_SECONDS)

stress-soak:
	$(BIN)/python tests/stress/soak.py $(STRESS_SECONDS)

bench: $(BENCH_INSTALL)
	$(BIN)/python -m benchmarks --data $(DATA) --work $(WORK) $(BENCH)

.venv/base-installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) .
	touch $@

.venv/installed: .venv/base-installed
	$(PIP_INSTALL) '.[dev]'
	touch $@

.venv/peers-installed: .venv/installed
	$(PIP_INSTALL) '.[bench]'
	touch $@
