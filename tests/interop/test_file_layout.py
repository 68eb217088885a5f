"""What the writer makes of its input: files, their order, and partitions."""

import datetime as dt
import random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from support.peers import delta_arrow, delta_rows, unordered
from support.table_files import actions, file_path, live_files, statistics


def noise(count):
    dice = random.Random(2)
    return pa.table({"id": range(count), "v": [dice.getrandbits(62) for _ in range(count)]})


def test_sorted_input_gives_files_of_the_target_size_in_order(tblctl, table_folder, tmp_path):
    rows = noise(100_000)
    pq.write_table(rows, tmp_path / "rows.parquet", row_group_size=3000)
    small = ["--property", "delta.targetFileSize=32kb", "--threads", "4"]
    tblctl("append", table_folder, "rows.parquet", *small)
    bounds = [statistics(action) for action in actions(table_folder, 0, "add")]
    assert len(bounds) >= 4
    starts = [file["minValues"]["id"] for file in bounds]
    assert starts == [0] + [file["maxValues"]["id"] + 1 for file in bounds[:-1]]
    tblctl("export", table_folder, "out.parquet", "--threads", "4")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == rows.to_pydict()


def test_partitions_past_the_memory_budget_go_through_the_disk(tblctl, table_folder, tmp_path):
    count = 120_000
    rows = noise(count).append_column("p", pa.array([i * 7 % 50 for i in range(count)]))
    rows = rows.append_column("text", pa.array([f"{i % 9}" * 300 for i in range(count)]))
    pq.write_table(rows, tmp_path / "rows.parquet", row_group_size=10_000)
    load = ["append", table_folder, "rows.parquet", "--partition-by", "p", "--memory", "32M"]
    assert "missing" in tblctl.fails(5, *load, env={"TMPDIR": tmp_path / "missing"})
    tblctl(*load)
    assert len(live_files(table_folder)) == 50
    written = pl.from_arrow(delta_arrow(table_folder)).sort("id").select(rows.column_names)
    assert written.equals(pl.from_arrow(rows))


def test_awkward_partition_values_reach_other_engines(tblctl, table_folder, tmp_path):
    texts = ["a b", "100%", "%20", "a+b", "a/b", "a:b=c", "#?", "é☃", None]
    time = dt.datetime(2024, 3, 1, 9, 30, 0, 123456, tzinfo=dt.UTC)
    rows = [{"id": i, "p": text, "at": time} for i, text in enumerate(texts)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    tblctl("append", table_folder, "rows.parquet", "--partition-by", "p, at")
    tblctl("update", table_folder, "--set", "id = id + 100")
    expected = unordered([{**row, "id": row["id"] + 100} for row in rows])
    assert unordered(delta_rows(table_folder)) == expected
    assert unordered(pl.read_delta(str(table_folder)).to_dicts()) == expected
    assert [row["id"] for row in tblctl.scan(table_folder, "--where", "p = '%20'")] == [102]


def test_a_dry_run_counts_the_bytes_and_stores_none(tblctl, table_folder, write_file):
    source = write_file("rows.csv", "id,v\n1,a\n2,b\n")
    tblctl("merge", table_folder, source, "--key", "id")
    change = write_file("change.csv", "id,v\n2,x\n3,y\n")
    before = sorted(table_folder.rglob("*"))
    dry = tblctl.json("merge", table_folder, change, "--dry-run")
    assert sorted(table_folder.rglob("*")) == before
    real = tblctl.json("merge", table_folder, change)
    figures = ("updated", "inserted", "files_added", "files_removed", "bytes_written")
    assert [dry[name] for name in figures] == [real[name] for name in figures]


def test_the_compression_property_is_honoured(tblctl, table_folder, write_file):
    codec = ["--property", "delta.parquet.compression.codec=snappy"]
    tblctl("append", table_folder, write_file("rows.csv", "id\n1\n"), *codec)
    metadata = pq.read_metadata(file_path(table_folder, live_files(table_folder)[0]))
    assert metadata.row_group(0).column(0).compression == "SNAPPY"


def test_an_empty_partition_value_is_compared_as_the_null_it_becomes(
    tblctl, table_folder, write_file
):
    source = write_file("rows.csv", 'id,p,v\n1,"",a\n')
    layout = ["--partition-by", "p", "--key"]
    assert "key is NULL" in tblctl.fails(3, "merge", table_folder, source, *layout, "id, p")
    tblctl("merge", table_folder, source, *layout, "id")
    assert actions(table_folder, 0, "add")[0]["partitionValues"] == {"p": None}
    assert not tblctl.json("merge", table_folder, source)["committed"]
    assert not tblctl.json("update", table_folder, "--set", "p = ''")["committed"]
