# What each target installs for itself. Any file in this folder may add to these lists.
BUILD_PACKAGES += gcc libc6-dev liburing-dev libzstd-dev libsnappy-dev liblz4-dev zlib1g-dev \
	libbrotli-dev libxxhash-dev libcjson-dev libpcre2-dev libcurl4-openssl-dev libssl-dev \
	libexpat1-dev libzip-dev unixodbc-dev tzdata
TEST_PACKAGES += libcunit1-dev
TEST_ALL_PACKAGES +=
PYTHON_PACKAGES += pytest pytest-xdist deltalake duckdb polars pyarrow pandas pytz cryptography
TEST_ALL_PYTHON_PACKAGES +=

VENV := $(abspath $(or $(TBL_VENV),build/venv))
PYTHON := $(VENV)/bin/python
# Packages are installed uncompiled, and only the modules that are used get their bytecode.
unexport PYTHONDONTWRITEBYTECODE
# Set-up must finish before compiling starts, so targets build through this second make.
PARALLEL_MAKE = $(MAKE) $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: setup setup-python setup-test setup-test-all
setup:
	@tools/setup debian $(sort $(BUILD_PACKAGES))

setup-python: setup
	@tools/setup debian python3-venv
	@tools/setup python $(VENV) $(sort $(PYTHON_PACKAGES))

setup-test: setup-python
	@tools/setup debian $(sort $(TEST_PACKAGES))

# Follows setup-test. With that as a prerequisite, make would start it only after the compiling.
setup-test-all:
	@tools/setup debian $(sort $(TEST_ALL_PACKAGES))
	@tools/setup python $(VENV) $(sort $(TEST_ALL_PYTHON_PACKAGES))
