# Every target sets up what it needs, in the local environment .venv.
PYTHON ?= python3
BIN := .venv/bin
NEWEST := 3.15
TESTS := -m pytest -q -n auto --dist worksteal
QUICK := $(TESTS) -m "not slow"

# pip compiles no bytecode here, since few of the installed files are ever imported. Python has to
# keep what it compiles, or each process that a test starts would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest test-newest test-images lint docs generated clean

demo: .venv/.installed
	$(BIN)/lupi demo

test: .venv/.installed-dev
	$(BIN)/python $(TESTS)

# With every dependency at its lower bound, but for PyTorch, which `test` has at its own. Those
# releases are built for Python 3.11 and 3.12.
test-oldest: .venv-oldest/.installed
	.venv-oldest/bin/python $(QUICK)

test-newest: .venv-newest/.installed
	.venv-newest/bin/python $(QUICK)

# With timm itself. `test` has a stand-in for the network, and skips what needs a real one.
# A wheel that loaded the system's older C++ library first would keep PyTorch from loading.
test-images: .venv-images/.installed
	LD_LIBRARY_PATH=$(CURDIR)/.venv-images/lib .venv-images/bin/python -m pytest -q tests/images tests/test_docs.py -k images

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.installed-dev
	$(BIN)/zensical build --strict

generated: .venv/.installed-dev
	$(BIN)/python -m tests.write_stub
	$(BIN)/python -m tests.persistence.make_saved_models

clean:
	rm -rf .venv .venv-oldest .venv-newest .venv-images site dist .cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/.installed

.venv-oldest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(PYTHON) .ci/lower_bounds.py > $(@D)/lower-bounds.txt
	$(@D)/bin/python -m pip install --quiet --no-compile -c $(@D)/lower-bounds.txt --editable ".[test]"
	touch $@

# Without PyTorch, whose builds for a new Python come with gigabytes of CUDA.
.venv-newest/.installed: pyproject.toml
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge python=$(NEWEST) pip
	$(@D)/bin/python -m pip install --quiet --no-compile --prefer-binary --editable ".[test]"
	touch $@

# PyPI's torchvision needs a PyTorch with gigabytes of CUDA. conda-forge builds both for the CPU.
.venv-images/.installed: pyproject.toml
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge \
		python=3.11 pip 'pytorch=2.13.*=cpu*' 'torchvision=*=cpu*' timm
	$(@D)/bin/python -m pip install --quiet --no-compile --editable ".[images]" hypothesis onnxruntime pytest
	touch $@
