# Each target sets up its own environment. Only Python 3.11+ and make are needed.
PYTHON ?= python3
PACKAGES := api converter importer ir knobs passes
# The editable install links each file, so it is repeated when files come or go.
FILES := $(shell find $(PACKAGES) -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d' ' -f1)
INSTALL = -m pip install --quiet --no-compile --config-settings editable_mode=strict --editable
DEV := .venv/bin
# The floors in pyproject.toml. TensorFlow 2.15 has wheels up to Python 3.11.
OLDEST := tensorflow==2.15.0 flatbuffers==23.5.26 google-crc32c==1.5.0 h5py==3.10.0 ml_dtypes==0.2.0 numpy==1.26.0 \
	onnx==1.18.0 onnxruntime==1.22.1 protobuf==4.25.1 rich==13.0.0
OLDEST_TESTS := tests/api/live/test_live_objects.py tests/api/test_options.py tests/api/test_verify.py \
	tests/converter/test_edges.py tests/converter/test_guards.py tests/passes/test_random_trunks.py

export ORT_DISABLE_TELEMETRY := 1
# Only what is imported gets compiled, which halves the install; without bytecode, every start would be slow.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-oldest lint generate benchmark clean

demo: .venv-demo/installed-$(FILES)
	mkdir -p build
	.venv-demo/bin/tfport convert testdata/lenet/lenet.pb -o build/lenet.onnx
	.venv-demo/bin/python examples/classify_digits.py

test: .venv/installed-$(FILES)
	$(DEV)/python -m pytest -q --numprocesses auto --maxprocesses 4

test-long: .venv/installed-$(FILES)
	$(DEV)/python -m pytest -q --numprocesses auto --maxprocesses 4 --long

test-oldest: .venv-oldest/installed-$(FILES)
	.venv-oldest/bin/python -m pytest -q --numprocesses auto --maxprocesses 4 $(OLDEST_TESTS)

lint: .venv/installed-$(FILES)
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy --strict -p tfport
	$(DEV)/python scripts/check_imports.py

generate: .venv/installed-$(FILES)
	$(DEV)/python scripts/generate_schema.py
	$(DEV)/python scripts/generate_homes.py
	$(DEV)/python scripts/generate_kernels.py
	$(DEV)/python scripts/generate_goldens.py
	$(DEV)/python scripts/generate_docs.py

benchmark: .venv/installed-$(FILES)
	$(DEV)/python benchmarks/run.py

.venv-demo/installed-$(FILES): pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(INSTALL) .
	touch $@

.venv/installed-$(FILES): pyproject.toml
	$(PYTHON) -m venv .venv
	$(DEV)/python $(INSTALL) '.[dev]'
	$(DEV)/python -m pip install --quiet --no-compile --no-deps 'openvino~=2026.5' # without its telemetry
	touch $@

# Editable installs share build/, so only this part can run beside another install.
.venv-oldest/pinned: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --no-compile $(OLDEST) hypothesis pytest pytest-xdist
	touch $@

.venv-oldest/installed-$(FILES): .venv-oldest/pinned
	.venv-oldest/bin/python $(INSTALL) . $(OLDEST)
	touch $@

clean:
	rm -rf .venv* build dist tfport.egg-info
