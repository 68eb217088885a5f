"""Tables of other shapes, so that tuning for the reference workload stays general."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet as pq

from bench import peers
from bench.contenders import delta_load, delta_upsert, digest, our_load, our_upsert
from bench.harness import Bench, Contender, Job, Measurement, Start

SMALL_MERGES = 1000
# delta-rs rewrites a whole file for each, which on the full table would take most of an hour.
SMALL_MERGES_SHRINK = 20


def shaped(shape: str, title: str, key: Sequence[str], partition: str | None = None) -> list[Job]:
    base, changes = f"{shape}-base.parquet", f"{shape}-scattered.parquet"
    layout = ["--partition-by", partition] if partition else []
    ours = our_load(base, "--key", ",".join(key), *layout)
    theirs = delta_load(base, 1, partition)
    upserts = [
        our_upsert(changes, start=Start(f"our-{shape}", ours.run)),
        delta_upsert(changes, 1, Start(f"delta-{shape}", theirs.run), key),
    ]
    return [
        Job(f"{shape}-load", f"{title}: load", [ours, theirs], "shapes"),
        Job(f"{shape}-upsert", f"{title}: upsert", upserts, "shapes"),
    ]


def small_data(bench: Bench, name: str) -> Path:
    return bench.data(name, bench.rows // SMALL_MERGES_SHRINK)


def small_sources(bench: Bench) -> list[Path]:
    """The recent upsert, cut into pieces."""
    rows = pq.read_table(small_data(bench, "recent.parquet"))
    cuts = sorted({rows.num_rows * piece // SMALL_MERGES for piece in range(SMALL_MERGES + 1)})
    paths = []
    for first, end in pairwise(cuts):
        paths.append(bench.scratch / f"small-{first}.parquet")
        pq.write_table(rows.slice(first, end - first), paths[-1])
    return paths


OUR_SMALL = Start(
    "our-small",
    lambda b, table: b.tblctl("append", table, small_data(b, "base.parquet"), "--key", "OrderID"),
)
DELTA_SMALL = Start(
    "delta-small",
    lambda b, table: b.call(peers.delta_load, table, small_data(b, "base.parquet"), None),
)


def our_small_merges(bench: Bench, table: Path) -> Measurement:
    runs = [bench.tblctl("merge", table, source) for source in small_sources(bench)]
    return Measurement(sum(run.seconds for run in runs), max(run.peak_mb for run in runs), None)


def delta_small_merges(bench: Bench, table: Path) -> Measurement:
    return bench.call(peers.delta_upsert, table, small_sources(bench), ["OrderID"])


JOBS = [
    *shaped("uuid", "random UUID keys", ["OrderID"]),
    *shaped("composite", "composite key", ["Shop", "OrderID"]),
    *shaped("wide", "300 columns", ["OrderID"]),
    *shaped("partitioned", "5,000 partitions", ["OrderID"], partition="Part"),
    Job(
        "all-changed",
        "every row changed: upsert",
        [our_upsert("all.parquet"), delta_upsert("all.parquet", 1)],
        "shapes",
    ),
    Job(
        "small-merges",
        "1,000 small merges in a row, into a twentieth of the rows",
        [
            Contender("tblctl", our_small_merges, digest, OUR_SMALL),
            Contender("delta-rs", delta_small_merges, digest, DELTA_SMALL, 1),
        ],
        "small-merges",
        max_runs=1,
    ),
]
