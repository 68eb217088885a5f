"""SQL over the reference table, and a job that keeps an aggregate of it up to date."""

import json
from pathlib import Path

from bench import peers
from bench.contenders import OUR_ORDERS, digest
from bench.harness import Bench, Contender, Job, Measurement, Start
from bench.jobs.reads import printed_rows, returned_rows

BY_CUSTOMER = """
    SELECT CustomerID, count(*), sum(ContactPersonID), max(OrderDate)
    FROM t GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100"""
BACKORDERS = """
    SELECT a.SalespersonPersonID, count(*), max(b.ExpectedDeliveryDate)
    FROM t a JOIN t b ON a.BackorderOrderID = b.OrderID GROUP BY 1"""
DAILY_JOB = {
    "name": "daily",
    "sources": {"o": {"table": "orders", "processing": "changes"}},
    "sql": """SELECT SalespersonPersonID, OrderDate, count(*) AS orders, count(Comments) AS notes,
                     max(ExpectedDeliveryDate) AS last_due FROM o GROUP BY 1, 2""",
    "target": {"table": "table", "mode": "merge", "key": ["SalespersonPersonID", "OrderDate"]},
}


def query_job(name: str, title: str, query: str) -> Job:
    """Both engines read the files that tblctl wrote."""

    def ours(bench: Bench, table: Path) -> Measurement:
        return bench.tblctl("sql", query, "--table", f"t={table}")

    def duckdb(bench: Bench, table: Path) -> Measurement:
        return bench.call(peers.duckdb_select, table, query)

    contenders = [
        Contender("tblctl", ours, printed_rows, OUR_ORDERS),
        Contender("DuckDB", duckdb, returned_rows, OUR_ORDERS, 1),
    ]
    return Job(name, title, contenders)


def build_stale_target(bench: Bench, table: Path) -> None:
    """Runs the job, and then changes the newest 0.1% of the orders."""
    orders, job = table.with_name("orders"), table.with_name("job.json")
    OUR_ORDERS.build(bench, orders)
    job.write_text(json.dumps(DAILY_JOB))
    bench.tblctl("run", job)
    delay = "ExpectedDeliveryDate = ExpectedDeliveryDate + 30"
    bench.tblctl("update", orders, "--set", delay, "--where", f"OrderID >= {bench.rows * 0.999}")


def job_run(name: str, goal: float | None, *options: str) -> Contender:
    def run(bench: Bench, table: Path) -> Measurement:
        return bench.tblctl("run", table.with_name("job.json"), *options)

    return Contender(name, run, digest, Start("stale-job", build_stale_target), goal)


JOBS = [
    query_job("group", "group by 100,000 customers", BY_CUSTOMER),
    query_job("join", "self-join, grouped", BACKORDERS),
    Job(
        "incremental",
        "job after a change to 0.1% of the rows",
        [job_run("tblctl", None), job_run("tblctl --full", 10, "--full")],
    ),
]
