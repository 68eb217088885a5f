"""tblctl.spark beside Delta's own MERGE, in one application with two executors."""

import functools
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from bench.contenders import FIRST_DAY, OUR_ORDERS, SECOND_DAY, digest, our_history
from bench.harness import ROOT, Bench, Contender, Job, Measurement, Start


@functools.cache
def on_spark() -> ModuleType:
    """Installed and imported here, so that other jobs run without Spark."""
    subprocess.run(["make", "-s", "setup-spark"], cwd=ROOT, check=True)
    from bench import on_spark

    return on_spark


def resident_mb(process: int) -> float:
    """Of all the processes below this one."""
    total = 0.0
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        try:
            for child in listing.read_text().split():
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                total += pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + resident_mb(int(child))
        except OSError:
            continue
    return total


def timed(work: Callable[[], object]) -> Measurement:
    """The memory is the whole application's, sampled each second."""
    samples, finished = [0.0], threading.Event()

    def watch() -> None:
        while not finished.wait(1):
            samples.append(resident_mb(os.getpid()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        work()
        seconds = time.perf_counter() - start
    finally:
        finished.set()
        watcher.join()
    return Measurement(seconds, max(*samples, resident_mb(os.getpid())), None)


def contender(name: str, function: str, start: Start, source: str, *rest: str) -> Contender:
    is_warm = False

    def run(bench: Bench, table: Path) -> Measurement:
        nonlocal is_warm
        merge, rows = getattr(on_spark(), function), bench.data(source)
        if not is_warm:
            # Off the clock, so that neither contender pays for compiling Spark's code.
            merge(shutil.copytree(table, bench.scratch / function), rows, *rest)
            is_warm = True
        on_spark().forget_tables()
        return timed(lambda: merge(table, rows, *rest))

    return Contender(name, run, digest, start, goal=None if name == "tblctl" else 2)


def loaded_by_spark(name: str, *at: str) -> Start:
    return Start(name, lambda b, table: on_spark().delta_load(table, b.data("base.parquet"), *at))


def job(name: str, title: str, ours: Start, theirs: Start, *arguments: str) -> Job:
    contenders = [
        contender("tblctl", f"our_{name}", ours, *arguments),
        contender("Delta on Spark", f"delta_{name}", theirs, *arguments),
    ]
    return Job(f"spark-{name}", f"on Spark: {title}", contenders, "spark", None, max_runs=3)


SPARK_ORDERS = loaded_by_spark("spark-orders")
SPARK_HISTORY = loaded_by_spark("spark-history", FIRST_DAY)
JOBS = [
    job("upsert", "upsert, scattered", OUR_ORDERS, SPARK_ORDERS, "scattered.parquet"),
    job("scd2", "SCD2 snapshot", our_history(), SPARK_HISTORY, "snapshot.parquet", SECOND_DAY),
]
