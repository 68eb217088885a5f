"""A Spark cluster on loopback: a driver, and two executor processes of one core each."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pyspark
from pyspark.sql import SparkSession

EXECUTORS = 2
PACKAGE = Path(__file__).resolve().parents[2] / "tools" / "python"


def wait_for_executors(session):
    tracker = session.sparkContext._jsc.sc().statusTracker()
    deadline = time.monotonic() + 300
    # The driver is listed too.
    while len(tracker.getExecutorInfos()) <= EXECUTORS:
        if time.monotonic() > deadline:
            raise RuntimeError("Spark's executors did not start")
        time.sleep(0.1)


@contextmanager
def spark_cluster(folder, executor_mb, settings):
    """Executors inherit this process's environment. One process can start only one cluster."""
    # Workers keep their logs in SPARK_HOME, which should not be the installed package.
    home = folder / "spark-home"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder / "spark-scratch"),
        "PYSPARK_PYTHON": sys.executable,
    }
    common = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.executor.memory": f"{executor_mb}m",
        "spark.executorEnv.PYTHONPATH": str(PACKAGE),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "spark-warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    with patch.dict(os.environ, environment):
        builder = SparkSession.builder.master(f"local-cluster[{EXECUTORS},1,{executor_mb}]")
        session = builder.config(map={**common, **settings}).getOrCreate()
        gateway = session.sparkContext._gateway
        try:
            wait_for_executors(session)
            yield session
        finally:
            session.stop()
            gateway.shutdown()
            gateway.proc.stdin.close()
            gateway.proc.wait()
