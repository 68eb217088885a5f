"""One Spark application, and each job as tblctl and as Delta's own MERGE do it there."""

import atexit
import functools
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from pyspark.sql import SparkSession

from bench.harness import ROOT
from bench.peers import VALUES
from tests.support.spark_cluster import spark_cluster

sys.path.insert(0, str(ROOT / "tools" / "python"))
import tblctl.spark  # noqa: E402

EXECUTOR_MB = 2048
ROW_HASH = f"xxhash64({', '.join(VALUES)})"
FEED_ON = "TBLPROPERTIES (delta.enableChangeDataFeed = true)"


@functools.cache
def application() -> SparkSession:
    """Spark's defaults for shuffles suit a larger cluster, and would only slow Delta down."""
    jars = os.pathsep.join(map(str, sorted((ROOT / "build" / "spark-jars").glob("*.jar"))))
    settings = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.driver.extraClassPath": jars,
        "spark.executor.extraClassPath": jars,
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "2",
        "spark.locality.wait": "0",
    }
    running = ExitStack()
    atexit.register(running.close)
    folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="tblctl-spark-")))
    return running.enter_context(spark_cluster(folder, EXECUTOR_MB, settings))


def our_upsert(table: Path, source: Path) -> None:
    tblctl.spark.merge(application().read.parquet(str(source)), table)


def our_scd2(table: Path, source: Path, at: str) -> None:
    tblctl.spark.merge(application().read.parquet(str(source)), table, snapshot=True, at=at)


def new_versions(source: Path, at: str) -> str:
    return f"""SELECT *, {ROW_HASH} AS row_hash, TIMESTAMP '{at}' AS valid_from,
               CAST(NULL AS TIMESTAMP) AS valid_to, true AS is_current FROM parquet.`{source}`"""


def delta_load(table: Path, source: Path, at: str | None = None) -> None:
    rows = new_versions(source, at) if at else f"SELECT * FROM parquet.`{source}`"
    application().sql(f"CREATE TABLE delta.`{table}` USING delta {FEED_ON} AS {rows}")


def delta_upsert(table: Path, source: Path) -> None:
    application().sql(f"""
        MERGE INTO delta.`{table}` t USING parquet.`{source}` s ON t.OrderID = s.OrderID
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")


def delta_scd2(table: Path, source: Path, at: str) -> None:
    """One join finds the differences, so that MERGE gets only those: a row for each version that
    closes, and one for each that opens."""
    application().sql(f"""
        MERGE INTO delta.`{table}` t USING (
            SELECT * FROM (
                SELECT s.*, explode(CASE WHEN held.OrderID IS NULL THEN array(NULL)
                                         WHEN s.OrderID IS NULL THEN array(held.OrderID)
                                         ELSE array(held.OrderID, NULL) END) AS closing
                FROM ({new_versions(source, at)}) s
                FULL JOIN (SELECT OrderID, row_hash FROM delta.`{table}` WHERE is_current) held
                    ON s.OrderID = held.OrderID
                WHERE NOT s.row_hash <=> held.row_hash)
        ) s ON t.OrderID = s.closing AND t.is_current
        WHEN MATCHED THEN UPDATE SET is_current = false, valid_to = TIMESTAMP '{at}'
        WHEN NOT MATCHED THEN INSERT *""")


def forget_tables() -> None:
    """The benchmark puts one table after another at the same path, and Delta caches by path."""
    application()._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
