# Tests against real object stores, which tests/servers starts on loopback and stops.
TEST_ALL_STEPS += test-object-stores test-cli-s3 test-cli-azure
TEST_ALL_PROGRAMS += setup-servers
# The benchmark needs boto3 too.
PYTHON_PACKAGES += boto3
TEST_ALL_PYTHON_PACKAGES += azure-storage-blob azure-storage-queue flask flask-cors moto[s3,sns,sqs]

.PHONY: setup-servers test-object-stores test-cli-s3 test-cli-azure
setup-servers:
	@tools/setup-servers minio azurite

test-object-stores: setup-servers build/asan/tblctl build/asan/unit
	TBLCTL=build/asan/tblctl $(PYTEST) tests/servers

# The command-line tests that take their table from the `table` fixture.
test-cli-s3 test-cli-azure: test-cli-%: setup-servers build/tblctl
	$(PYTEST_PARALLEL) -p servers.plugin --store $* tests/cli
