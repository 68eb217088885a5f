"""Reading a large log. Both engines get the same one, with a checkpoint that delta-rs wrote."""

import json
from pathlib import Path

from deltalake import DeltaTable

from bench.harness import Bench, Contender, Job, Measurement, Start

COLUMNS = {"id": "long", "customer": "long", "name": "string", "day": "date"}
# The commits after the checkpoint: half of delta-rs's interval.
TAIL = 50


def definition() -> list[dict[str, object]]:
    fields = [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in COLUMNS.items()]
    metadata = {
        "id": "00000000-0000-4000-8000-000000000000",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": {},
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def add(number: int) -> dict[str, object]:
    """Neither job reads a data file, so none is made."""

    def bounds(row: int) -> dict[str, object]:
        return {"id": row, "customer": row % 9973, "name": f"name {row}", "day": "2024-03-01"}

    stats = {
        "numRecords": 1000,
        "minValues": bounds(number * 1000),
        "maxValues": bounds(number * 1000 + 999),
        "nullCount": dict.fromkeys(COLUMNS, 0),
    }
    action = {
        "path": f"part-{number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}.parquet",
        "partitionValues": {},
        "size": 50_000 + number,
        "modificationTime": 1_709_251_200_000,
        "dataChange": True,
        "stats": json.dumps(stats, separators=(",", ":")),
    }
    return {"add": action}


def log_of(commits: int, files_each: int) -> Start:
    def build(bench: Bench, table: Path) -> None:
        (table / "_delta_log").mkdir(parents=True)
        for version in range(commits):
            lines: list[dict[str, object]] = [{"commitInfo": {"operation": "WRITE"}}]
            lines += definition() if version == 0 else []
            lines += map(add, range(version * files_each, (version + 1) * files_each))
            path = table / "_delta_log" / f"{version:020}.json"
            path.write_text("".join(json.dumps(line) + "\n" for line in lines))
            if version == commits - 1 - TAIL:
                DeltaTable(table).create_checkpoint()

    return Start(f"log-{commits}x{files_each}", build)


def delta_file_count(table: str) -> int:
    return int(DeltaTable(table).get_add_actions().num_rows)


def delta_history(table: str) -> list[int]:
    return [commit["version"] for commit in DeltaTable(table).history(10)]


def our_file_count(bench: Bench, table: Path) -> Measurement:
    measured = bench.tblctl("describe", table, "--json")
    measured.value = json.loads(measured.value)["files"]
    return measured


def our_history(bench: Bench, table: Path) -> Measurement:
    measured = bench.tblctl("history", table, "--limit", 10, "--format", "jsonl")
    measured.value = [json.loads(line)["version"] for line in measured.value.splitlines()]
    return measured


def returned(bench: Bench, table: Path, measured: Measurement) -> object:
    return measured.value


MANY_FILES = log_of(commits=1000, files_each=100)
MANY_COMMITS = log_of(commits=10_000, files_each=1)

JOBS = [
    Job(
        "open",
        "open a table of 100,000 files",
        [
            Contender("tblctl", our_file_count, returned, MANY_FILES),
            Contender(
                "delta-rs", lambda b, t: b.call(delta_file_count, t), returned, MANY_FILES, 3
            ),
        ],
        group="log",
    ),
    Job(
        "history",
        "the last 10 of 10,000 commits",
        [
            Contender("tblctl", our_history, returned, MANY_COMMITS),
            Contender("delta-rs", lambda b, t: b.call(delta_history, t), returned, MANY_COMMITS, 3),
        ],
        group="log",
    ),
]
