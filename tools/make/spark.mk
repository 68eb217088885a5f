# Real Spark as a witness. Delta's jars are those of its Python package's version.
SPARK_VERSION := 4.2
DELTA_VERSION := 4.4.1
DELTA_ARTIFACTS := delta-spark_$(SPARK_VERSION)_2.13 delta-storage delta-kernel-api \
	delta-kernel-defaults delta-kernel-unitycatalog
DELTA_JARS := $(DELTA_ARTIFACTS:%=build/spark-jars/%-$(DELTA_VERSION).jar)

TEST_ALL_PACKAGES += default-jre-headless maven
TEST_ALL_PYTHON_PACKAGES += pyspark==$(SPARK_VERSION).0 delta-spark==$(DELTA_VERSION)
TEST_ALL_STEPS += test-spark

build/spark-jars/%-$(DELTA_VERSION).jar:
	mvn -q -B dependency:copy -Dartifact=io.delta:$*:$(DELTA_VERSION) -DoutputDirectory=$(@D)

.PHONY: test-spark
test-spark: build/tblctl $(DELTA_JARS)
	TBLCTL=build/tblctl $(PYTEST) tests/spark
