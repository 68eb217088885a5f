"""The Python package beside the command."""

from dataclasses import replace
from pathlib import Path

from bench.contenders import SECOND_DAY, our_scd2, our_upsert
from bench.harness import Bench, Contender, Job, Measurement


def beside(command: Contender, name: str, title: str, source: str, **keywords: object) -> Job:
    def run(bench: Bench, table: Path) -> Measurement:
        # Imported here, so that other jobs run without the shared library.
        from bench.package import merge

        return bench.call(merge, table, bench.data(source), keywords)

    # Within 10% of the command's time.
    contenders = [replace(command, run=run), replace(command, name="the command", goal=1 / 1.1)]
    return Job(f"python-{name}", f"from Python: {title}", contenders, "python")


JOBS = [
    beside(our_upsert("scattered.parquet"), "upsert", "upsert, scattered", "scattered.parquet"),
    beside(
        our_scd2("snapshot.parquet"),
        "scd2",
        "SCD2 snapshot",
        "snapshot.parquet",
        snapshot=True,
        at=SECOND_DAY,
    ),
]
