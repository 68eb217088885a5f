"""One local Spark with Delta for the whole run. `make test-spark` fetches the jars."""

import os
import sys

import pytest
from pyspark.sql import SparkSession

from support.cli import ROOT

# A process has one Spark, so the tests of a cluster are run by themselves.
collect_ignore = ["cluster"]

# The tables are tiny, so starting tasks and generating code would be most of the time.
SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.default.parallelism": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.cache.maxEntries": "5000",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    "spark.driver.extraJavaOptions": (
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=400m"
    ),
}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    jars = sorted((ROOT / "build" / "spark-jars").glob("*.jar"))
    assert jars, "run `make test-spark`, which fetches Delta's jars"
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local[2]").config(map=SETTINGS)
    builder.config("spark.driver.extraClassPath", os.pathsep.join(map(str, jars)))
    builder.config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
    session = builder.getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()
