# Real Spark as a witness. Delta's jars are those of its Python package's version.
SPARK_VERSION := 4.2
DELTA_VERSION := 4.4.1
DELTA_ARTIFACTS := delta-spark_$(SPARK_VERSION)_2.13 delta-storage delta-kernel-api \
	delta-kernel-defaults delta-kernel-unitycatalog
DELTA_JARS := $(DELTA_ARTIFACTS:%=build/spark-jars/%-$(DELTA_VERSION).jar)

SPARK_PACKAGES := default-jre-headless maven
SPARK_PYTHON_PACKAGES := pyspark==$(SPARK_VERSION).0 delta-spark==$(DELTA_VERSION)
TEST_ALL_PACKAGES += $(SPARK_PACKAGES)
TEST_ALL_PYTHON_PACKAGES += $(SPARK_PYTHON_PACKAGES)
TEST_ALL_PROGRAMS += $(DELTA_JARS)
# The longest steps start first.
TEST_ALL_STEPS := test-spark test-spark-cluster $(TEST_ALL_STEPS)

build/spark-jars/%-$(DELTA_VERSION).jar:
	mvn -q -B dependency:copy -Dartifact=io.delta:$*:$(DELTA_VERSION) -DoutputDirectory=$(@D)

.PHONY: setup-spark test-spark test-spark-cluster
# For the benchmark.
setup-spark:
	@tools/setup debian $(SPARK_PACKAGES)
	@tools/setup python $(VENV) $(SPARK_PYTHON_PACKAGES)
	@$(MAKE) -s $(DELTA_JARS)

test-spark: build/tblctl $(DELTA_JARS)
	TBLCTL=build/tblctl $(PYTEST) tests/spark

# tblctl.spark, with two executor processes.
test-spark-cluster: libraries
	@tools/setup-servers minio
	$(PYTEST) tests/spark/cluster
