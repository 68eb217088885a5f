"""Reads and writes tables with delta-rs, as the independent witness."""

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake


def delta_arrow(table, version=None):
    """Goes through DataFusion, which also reads deletion vectors and mapped columns."""
    query = QueryBuilder().register("t", DeltaTable(str(table), version=version))
    return pa.table(query.execute("SELECT * FROM t").read_all())


def delta_rows(table, version=None):
    return delta_arrow(table, version).to_pylist()


def delta_changes(table, first, last=None):
    feed = DeltaTable(str(table)).load_cdf(starting_version=first, ending_version=last)
    return pa.table(feed.read_all()).to_pylist()


def delta_write(table, rows, **options):
    """`rows` is an Arrow table or a list of dicts."""
    data = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows
    write_deltalake(str(table), data, **options)


def unordered(rows):
    """A form of the rows that compares equal whatever their order."""
    return sorted(rows, key=lambda row: repr(sorted(row.items())))
