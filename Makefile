# Every target sets up what it needs in .venv. Only Python 3.11 or later is assumed.
PYTHON ?= python3
BIN := .venv/bin
RUN := $(BIN)/coverlab run

.PHONY: advice real-populations generated atlas tuned tables results test test-slow lint docs bench
.DELETE_ON_ERROR:
.NOTPARALLEL:

tables: .venv/installed  ## the eight classic tables
	$(RUN) configs/classic/*.yaml --out results/classic

# Each folder of configs/ runs into the folder of that name in results/. Empty summaries go.
THEMES := $(notdir $(wildcard configs/*))

results-%: .venv/installed
	$(RUN) configs/$*/*.yaml --out results/$*
	for csv in results/$*/*/summary.csv; do [ $$(wc -l < $$csv) -gt 1 ] || rm $$csv; done

results-designs: .venv/installed-designs

atlas: results-atlas  ## the atlas, and the page that is made from it
	$(BIN)/python studies/atlas.py

results: .venv/installed-real atlas advice $(THEMES:%=results-%)  ## all of results/
	$(BIN)/python studies/published.py
	$(BIN)/python studies/models.py
	$(BIN)/python studies/designs.py
	$(BIN)/python studies/zrimsek.py
	$(BIN)/python studies/tuned/report.py
	$(BIN)/python -m studies.real.tuned
	$(BIN)/python -m studies.real.fidelity
	$(BIN)/python -m studies.real.findings
	$(BIN)/python studies/one_sample.py

advice: .venv/installed-real  ## how good `coverlab advise` is; resumable
	$(BIN)/python -m studies.advice

real-populations: .venv/installed-real  ## the benchmark's tables
	$(BIN)/python -m studies.real.tables

tuned: .venv/installed-real  ## refits the tuned interval's coefficients
	$(BIN)/python -m studies.tuned.fit

generated: .venv/installed  ## the schema, and the pages of methods and commands
	$(BIN)/python -m coverlab.spec.json_schema
	$(BIN)/python studies/catalogue.py
	$(BIN)/python studies/commands.py

test: .venv/installed-test
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

test-slow: .venv/installed-test  ## the other tests: killed processes, time limits, long simulations
	$(BIN)/pytest -n auto --dist worksteal -m slow

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs  ## the site, in build/site; a warning or a broken link is an error
	rm -rf build/site build/doctrees
	$(BIN)/python docs/site/pages.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site --doctree-dir build/doctrees build/pages build/site

bench: .venv/installed-bench  ## rewrites the figures in docs/performance.md
	$(BIN)/python studies/bench

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
