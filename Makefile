# Each target installs what it needs. CMakePresets.json has the builds behind them.
.PHONY: run test bench lint test-sanitize test-races test-arm test-headers clean

JOBS ?= $(shell nproc)
TEST_PRESET ?= test
VENV := build/venv
SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.h' '*.hpp' '*.c' '*.cpp' '*.cu')

define build
cmake --preset $(1) --log-level=WARNING $(2)
cmake --build --preset $(1) --parallel $(JOBS)
endef

# CUDA takes minutes to compile, so only where a GPU can run it.
HAS_GPU = $(shell nvidia-smi -L 2>/dev/null | grep -q GPU && echo yes)
CUDA_IF_PRESENT = $(if $(HAS_GPU),-UTENON_CUDA,-DTENON_CUDA=OFF)

run:
	@scripts/install.sh build
	$(call build,native,$(CUDA_IF_PRESENT))
	build/native/tenon bench --shape 1024x1024x1024

$(VENV)/ready: tests/requirements.txt
	@scripts/install.sh test
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

test: $(VENV)/ready
	@scripts/install.sh build test
	$(call build,$(TEST_PRESET))
	ctest --preset $(TEST_PRESET) --parallel $(JOBS)

test-sanitize: $(VENV)/ready
	@scripts/install.sh build test lint
	$(call build,sanitize)
	ctest --preset sanitize --parallel $(JOBS)

test-races: $(VENV)/ready
	@scripts/install.sh build test lint
	$(call build,races)
	ctest --preset races

test-arm:
	@scripts/install.sh build cross
	$(call build,arm)
	ctest --preset arm --parallel $(JOBS)

test-headers: $(VENV)/ready
	@scripts/install.sh build lint
	$(VENV)/bin/pytest tests/toolchains/test_headers.py

lint: $(VENV)/ready
	@scripts/install.sh build test lint
	@clang-format-19 --dry-run --Werror $(SOURCES)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	cmake --preset lint --log-level=WARNING
	$(VENV)/bin/python scripts/tidy.py build/lint

# ONLY=text keeps the rows whose names contain it.
BENCHMARKS = cpu_gemm cpu_tiles user_gemm $(if $(HAS_GPU),gpu_gemm gpu_forms gpu_tiles gpu_mad_loops gpu_fused)
bench:
	@scripts/install.sh build
	@scripts/install_peers.sh $(CURDIR)/build/peers
	$(call build,bench,$(CUDA_IF_PRESENT))
	@for name in $(BENCHMARKS); do \
	  program=build/bench/benchmarks/bench_$$name; \
	  if [ ! -x $$program ]; then echo "$$name: skipped, since nvcc was not found"; continue; fi; \
	  $$program --json build/bench/$$name.json --only '$(ONLY)' || exit; \
	done

clean:
	rm -rf build
