"""Other engines read our exports, and we read their history."""

import datetime as dt
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from support.peers import delta_write

MOMENT = dt.datetime(2024, 3, 1, 9, 30, 0, 250)
EXAMPLES = {
    "flag": (pa.bool_(), True, False),
    "tiny": (pa.int8(), -128, 127),
    "small": (pa.int16(), -3, 4),
    "int": (pa.int32(), 2**31 - 1, 0),
    "big": (pa.int64(), -(2**63), 2**53 + 1),
    "float": (pa.float32(), 1.5, -0.25),
    "double": (pa.float64(), 0.1, 1e300),
    "money": (pa.decimal128(30, 2), Decimal("-12345678901234567890.01"), Decimal("0.50")),
    "day": (pa.date32(), dt.date(1969, 12, 31), dt.date(9999, 12, 31)),
    "instant": (pa.timestamp("us", "UTC"), MOMENT, MOMENT.replace(year=1900)),
    "local": (pa.timestamp("us"), MOMENT, MOMENT.replace(microsecond=0)),
    "text": (pa.string(), 'é,"\n', ""),
    "bytes": (pa.binary(), b"\0\xff", b""),
    "list": (pa.list_(pa.int32()), [1, None], []),
    "struct": (pa.struct({"a": pa.string(), "b": pa.list_(pa.bool_())}), {"b": [True]}, {"a": "x"}),
    "map": (pa.map_(pa.string(), pa.int64()), [("k", 1), ("n", None)], []),
}
ROWS = pa.table(
    {name: pa.array([a, None, b] * 3000, kind) for name, (kind, a, b) in EXAMPLES.items()}
)


@pytest.fixture
def every_type(table_folder):
    delta_write(table_folder, ROWS)
    return table_folder


def test_parquet_export_keeps_every_type(tblctl, every_type, tmp_path):
    out = tmp_path / "out.parquet"
    tblctl("export", every_type, out)
    assert pq.read_table(out).cast(ROWS.schema) == ROWS
    assert pa.table(duckdb.sql(f"FROM '{out}'")).cast(ROWS.schema) == ROWS


@pytest.mark.parametrize("limit", [0, 9000])
def test_arrow_export_keeps_every_type(tblctl, every_type, tmp_path, limit):
    out = tmp_path / "out.arrow"
    tblctl("export", every_type, out, "--limit", limit)
    read = pa.ipc.open_file(out).read_all()
    read.validate(full=True)
    assert read.schema.types == ROWS.schema.types
    assert read.cast(ROWS.schema) == ROWS.slice(0, limit)
    assert pl.read_ipc(out).equals(pl.DataFrame(ROWS.slice(0, limit)))


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_text_exports_load_back_with_every_type(tblctl, every_type, extension):
    tblctl("export", every_type, f"out.{extension}", "--limit", 3)
    tblctl("overwrite", every_type, f"out.{extension}")
    assert tblctl.scan(every_type) == tblctl.scan(every_type, "--version", 0, "--limit", 3)


def test_duckdb_reads_text_exports(tblctl, every_type, tmp_path):
    columns = ["flag", "big", "double", "day", "local", "text"]
    expected = [tuple(row.values()) for row in ROWS.select(columns).slice(0, 3).to_pylist()]
    for name, reader in [
        ("out.csv", "read_csv('{}', allow_quoted_nulls = false)"),
        ("out.jsonl", "read_json('{}')"),
    ]:
        tblctl("export", every_type, name, "--limit", 3, "--columns", ",".join(columns))
        query = (
            f"SELECT * REPLACE (local::TIMESTAMP AS local) FROM {reader.format(tmp_path / name)}"
        )
        assert duckdb.sql(query).fetchall() == expected


def test_history_shows_the_counts_that_delta_rs_recorded(tblctl, table_folder):
    delta_write(table_folder, [{"id": i, "v": 0} for i in range(5)])
    changes = pa.Table.from_pylist([{"id": 4, "v": 1}, {"id": 8, "v": 1}, {"id": 9, "v": 1}])
    merge = DeltaTable(table_folder).merge(changes, "t.id = s.id", "s", "t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    DeltaTable(table_folder).alter.set_table_properties({"delta.appendOnly": "false"})
    altered, merged, written = tblctl.rows("history", table_folder)
    assert (merged["operation"], merged["inserted"], merged["updated"]) == ("MERGE", 2, 1)
    assert (written["inserted"], altered["inserted"]) == (5, None)
