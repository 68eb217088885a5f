"""Loading the reference table from JSON Lines."""

from bench.contenders import duckdb_load, our_load
from bench.harness import Job

JOBS = [
    Job("load-jsonl", "load JSON Lines", [our_load("base.jsonl"), duckdb_load("base.jsonl", 1)]),
]
