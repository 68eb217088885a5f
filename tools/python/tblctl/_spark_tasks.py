"""What Spark's executors run. Each function maps the Arrow batches of one partition."""

import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from tblctl._spread import SpreadCall
from tblctl.errors import Error, TableError, TblWarning
from tblctl.results import Rows

Batches = Iterator[pa.RecordBatch]
# Several tasks share a machine with Spark, so none may take the library's default.
TASK_MEMORY = "512M"
# Comes before a failure of ours in the text of the exception with which Spark ends a job.
FAILURE_MARK = "<tblctl-failure>"


def failure_of(error: Error) -> dict[str, Any]:
    return {"exit_code": error.exit_code, "message": str(error)}


def marked(error: Error) -> RuntimeError:
    return RuntimeError(FAILURE_MARK + json.dumps(failure_of(error)))


class Arrivals:
    """A share's partition: its source rows, and among them one row that lists its files."""

    def __init__(self, batches: Batches, names: list[str]) -> None:
        self.batches, self.names = batches, names
        self.files = ""
        self.number = -1
        self.is_tangled = False
        self.interruption: BaseException | None = None

    def source_rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        self.is_tangled |= batch["tangled"].true_count > 0
        if batch["files"].null_count < len(batch):
            (listing,) = (
                batch.filter(batch["files"].is_valid()).select(["share", "files"]).to_pylist()
            )
            self.number, self.files = listing["share"], listing["files"]
            batch = batch.filter(batch["files"].is_null())
        return pa.record_batch(batch.columns[: len(self.names)], names=self.names)

    def read(self, first: pa.RecordBatch) -> Batches:
        yield first
        try:
            yield from map(self.source_rows, self.batches)
        except GeneratorExit:
            raise
        except BaseException as interruption:
            self.interruption = interruption
            raise

    def source(self) -> pa.RecordBatchReader:
        first = self.source_rows(next(self.batches))
        return pa.RecordBatchReader.from_batches(first.schema, self.read(first))


@dataclass(frozen=True)
class Tasks:
    verb: str
    keywords: Mapping[str, Any]
    table: str
    head: str
    share_count: int
    source_names: list[str]

    def call(self, source: Any = None) -> SpreadCall:
        defaults = {"threads": TaskContext.get().cpus(), "memory": TASK_MEMORY}
        return SpreadCall(self.verb, {**defaults, **self.keywords}, source)

    def read_table_keys(self, listings: Batches) -> Batches:
        """Each key with its share, plus share_count if the row is not decisive."""
        for listing in (row for batch in listings for row in batch.to_pylist()):
            shares = [pa.scalar(listing["share"] + n, pa.int32()) for n in (0, self.share_count)]
            try:
                keys = self.call().keys(self.table, self.head + listing["files"])
                for batch in reader_of(keys):
                    *columns, is_decisive = batch.columns
                    yield numbered([*columns, pc.if_else(is_decisive, *shares)])
            except Error as error:
                raise marked(error) from None

    def add_source_keys(self, batches: Batches) -> Batches:
        for batch in batches:
            try:
                call = self.call(batch.rename_columns(self.source_names))
                keys = reader_of(call.keys(self.table, self.head))
                columns = [
                    column.combine_chunks() for column in pa.Table.from_batches(keys).columns
                ]
            except Error as error:
                raise marked(error) from None
            yield numbered([*batch.columns, *columns])

    def run_share(self, batches: Batches) -> Batches:
        """A refusal is an outcome too: Spark would only try the task again."""
        arrivals = Arrivals(batches, self.source_names)
        outcome: dict[str, Any] = {}
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                source = arrivals.source()
                call = self.call(source if self.source_names else None)
                if arrivals.is_tangled:
                    outcome["tangled"] = True
                else:
                    share = self.head + arrivals.files
                    outcome["answer"] = call.run(
                        self.table, share, arrivals.number, self.share_count
                    )
            except Error as error:
                if arrivals.interruption:
                    raise arrivals.interruption from None
                outcome["failure"] = failure_of(error)
        outcome["warnings"] = [str(w.message) for w in caught if w.category is TblWarning]
        yield pa.record_batch({"outcome": [json.dumps(outcome)]})


def numbered(columns: list[pa.Array]) -> pa.RecordBatch:
    return pa.record_batch(columns, names=[f"_{i}" for i in range(len(columns))])


def reader_of(rows: Rows) -> Batches:
    """pyarrow raises a failed read as an exception of its own."""
    try:
        yield from pa.RecordBatchReader.from_stream(rows)
    except (OSError, pa.ArrowException) as failure:
        raise TableError(str(failure)) from None
