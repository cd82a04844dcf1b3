PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: setup demo test test-all test-newer-slurm lint wheel-check soak bench

setup: .venv/ready

INSTALL := $(BIN)/pip install --quiet --no-compile
COMPILE := $(BIN)/python -m compileall -qq -x '/tests/|/transformers/models/'

# pip uses one core, so two of them share the packages, and bytecode is compiled apart. The install that follows
# adds torch, with whatever this platform's build of it needs. Some packages ship files that do not compile.
.venv/ready: pyproject.toml requirements-dev.txt
	@echo "Installing every development tool in .venv. This takes about two minutes, once."
	$(PYTHON) -m venv .venv
	grep -v -e '^#' -e '^torch==' requirements-dev.txt | xargs -n 100 -P 2 $(INSTALL) --no-deps
	$(COMPILE) .venv/lib & $(INSTALL) --requirement requirements-dev.txt && wait
	$(INSTALL) --no-deps --no-build-isolation --editable .
	$(COMPILE) -j 0 src .venv/lib || true
	touch $@

# The demo has a small environment of its own, unless the one for development is there already.
DEMO := $(if $(wildcard .venv/ready),.venv,.venvs/demo)

.venvs/demo/ready: pyproject.toml requirements-dev.txt
	@echo "Installing PyTorch and the rest of what the demo needs in .venvs/demo. This takes a minute or two, once."
	@$(PYTHON) -m venv .venvs/demo
	@.venvs/demo/bin/pip install --constraint requirements-dev.txt --editable '.[landscape,search]' scikit-learn \
		| grep --line-buffered -oE '^(Collecting (torch|onnxruntime|scipy|plotly|optuna)\b|Installing collected packages)'
	@.venvs/demo/bin/python -c 'import sklearn, trigpoint'
	@touch $@

demo: $(DEMO)/ready
	@PATH="$(CURDIR)/$(DEMO)/bin:$$PATH" bash examples/digits/demo.sh

# Many tests wait for other processes, so there are more workers than cores.
MARKED ?= not slow
test: setup
	$(BIN)/pytest -n 4 --dist worksteal -m "$(MARKED)" $(ARGS)

# Every test, the slow ones too, with real Slurm, Chromium, Firefox and both SageMaker SDKs. Installs Debian packages, so it needs root.
test-all: setup
	command -v chromium && command -v firefox-esr || \
		{ apt-get -qq update && apt-get -qq install -y --no-install-recommends chromium firefox-esr; }
	scripts/sagemaker-envs.sh
	scripts/test-clusters.sh $(MAKE) test MARKED= ARGS="--no-skips $(ARGS)"

# The tests that depend on Slurm's version, again with that of Debian's next release (24.11). Needs root.
test-newer-slurm: setup
	SLURM_RELEASE=trixie scripts/test-clusters.sh $(MAKE) test MARKED=slurm_versions ARGS="--no-skips tests/jobs/slurm $(ARGS)"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	scripts/lint-page.sh

wheel-check: setup
	$(BIN)/python scripts/check_install.py $(ARGS)

soak: setup
	SOAK_LONG=1 scripts/test-clusters.sh $(BIN)/pytest -s tests/test_soak.py

bench: setup
	scripts/sagemaker-envs.sh
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --requirement benchmarks/requirements.txt
	for name in runs search boost ir ir_diff landscapes migrate dashboard; do $(BIN)/python benchmarks/$$name.py || exit; done
