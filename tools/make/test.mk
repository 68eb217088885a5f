# `make test` runs TEST_STEPS and `make test-all` also TEST_ALL_STEPS: phony targets, to which any
# file in this folder may add. A failure does not stop the others.
TEST_STEPS += test-unit test-cli test-fallbacks
TEST_ALL_STEPS +=
# Built in parallel before the steps start.
TEST_PROGRAMS += build/tblctl build/asan/tblctl build/asan/unit
TEST_ALL_PROGRAMS +=

PYTEST = $(PYTHON) -m pytest -q
PYTEST_PARALLEL = $(PYTEST) -n auto --maxprocesses 8 --dist worksteal
# Three at a time, because many steps wait on servers or use one core.
RUN_STEPS = $(MAKE) -j3 --keep-going --output-sync=target

.PHONY: test test-all test-unit test-cli test-fallbacks lint demo
test: setup-test
	+@$(PARALLEL_MAKE) -s $(TEST_PROGRAMS)
	+@$(RUN_STEPS) $(TEST_STEPS)

# Downloads go on while the first programs compile.
test-all: setup-test
	+@$(PARALLEL_MAKE) -s setup-test-all $(TEST_PROGRAMS)
	+@$(PARALLEL_MAKE) -s $(TEST_ALL_PROGRAMS)
	+@$(RUN_STEPS) $(TEST_ALL_STEPS) $(TEST_STEPS)

test-unit: build/asan/unit
	build/asan/unit

test-cli: build/asan/tblctl
	TBLCTL=build/asan/tblctl $(PYTEST_PARALLEL) tests/cli tests/interop

# The optimised build, without io_uring and the vector kernels.
test-fallbacks: build/tblctl
	TBLCTL=build/tblctl TBL_IO=pread TBL_SIMD=off $(PYTEST_PARALLEL) tests/cli

lint: setup-python
	@tools/setup debian clang-format clang-tidy
	@tools/setup python $(VENV) ruff==0.17.8 mypy==2.5.0
	TBL_VENV=$(VENV) tools/lint

demo: setup
	+@$(PARALLEL_MAKE) -s build/tblctl
	@tools/demo/run build/tblctl build/demo

build/tblctl: build/layers.checked
build/layers.checked: tools/check-layers $(shell find format engine tools/tblctl -name '*.[ch]')
	@tools/check-layers
	@mkdir -p $(@D)
	@touch $@
