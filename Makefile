# Every target sets up its own environment in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
JOBS ?= 2
SCRATCH := build/results
STUDIES := movie_vs_rest autism_abide brain_decoding
FROM_HCP := hcp_centred hcp_conditions song_decoupling

.PHONY: run sweep test lint types examples package reference calibration nulls explain-errors
.PHONY: benchmark benchmark-wide scale results

run: $(READY)
	$(BIN)/graphfmri run configs/brain_decoding.yaml

sweep: $(READY)
	$(BIN)/graphfmri sweep configs/synthetic_regression.yaml --out $(SCRATCH)/sweep

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: $(READY)
	$(BIN)/mypy

# The shipped configs that need no download, from start to end.
examples: $(READY)
	$(BIN)/graphfmri run configs/brain_decoding.yaml --out $(SCRATCH)/brain_decoding
	$(BIN)/graphfmri run configs/synthetic_regression.yaml --out $(SCRATCH)/synthetic_regression

package: $(READY)
	bash .ci/package $(abspath $(BIN))

reference: $(READY)
	$(BIN)/graphfmri schema > configs/graphfmri.schema.json
	$(BIN)/python -c "from graphfmri.config.reference import *; print(reference_page(), end='')" > docs/reference.md

# These three need the test data in GRAPHFMRI_DATA.
calibration: $(READY)
	$(BIN)/python -m benchmarks.calibration > results/calibration/table.md
	$(BIN)/python -m benchmarks.calibration_summary

nulls: $(READY)
	$(BIN)/python -m benchmarks.null_designs > results/null_designs/table.md

explain-errors: $(READY)
	$(BIN)/python -m benchmarks.explain_errors > results/explain_errors/table.md

benchmark: $(READY)
	$(BIN)/python -m benchmarks.speed --jobs $(JOBS)

benchmark-wide: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.wide.table

scale: $(READY)
	$(BIN)/python -m benchmarks.scale

# The tables in results/, and the tutorial's output.
# The real ones need the test data in GRAPHFMRI_DATA.
results: $(READY)
	for config in $(STUDIES:%=configs/%.yaml); do $(BIN)/graphfmri run $$config || exit; done
	for config in benchmarks/studies/*.yaml; do $(BIN)/graphfmri run $$config || exit; done
	for name in $(FROM_HCP); do cat benchmarks/studies/hcp_terms.md >> results/$$name/table.md; done
	$(BIN)/graphfmri run configs/synthetic_regression.yaml --set dataset.draws=500
	$(BIN)/graphfmri run configs/movie_vs_rest.yaml --set name=movie_vs_rest_svm \
	  --set model=svm --set permutations=1000
	$(BIN)/graphfmri run configs/autism_abide.yaml --set name=autism_abide_by_site \
	  --set 'cv={method: leave_one_group_out, group: SITE_ID}'
	$(BIN)/python -m benchmarks.tutorial

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
