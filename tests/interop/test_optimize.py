"""optimize, and what happens when small files pile up."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.loads import Loads
from support.peers import delta_arrow, delta_changes, delta_rows, delta_write, unordered
from support.table_files import actions, live_files, statistics, write_commit


@pytest.fixture
def loads(tblctl, table_folder, write_file):
    return Loads(tblctl, table_folder, write_file)


def test_compaction_joins_each_partitions_files_and_changes_no_row(loads):
    loads.write("append", "id,p|1,a|2,b|3,c", "--partition-by", "p")
    delta_write(loads.table, [{"id": 4, "p": "a"}, {"id": 5, "p": "b"}], mode="append")
    before = unordered(delta_rows(loads.table))
    assert not loads.write("optimize", None, "--dry-run")["committed"]
    assert loads.write("optimize", None, "--where", "p = 'a'")["files_removed"] == 2
    outcome = loads.write("optimize", None)
    assert (outcome["files_removed"], outcome["files_added"], outcome["partitions"]) == (2, 1, 1)
    assert not loads.write("optimize", None)["committed"]
    assert len(live_files(loads.table)) == 3
    assert unordered(delta_rows(loads.table)) == before
    assert delta_changes(loads.table, 2) == loads.tblctl.rows("changes", loads.table, "--from", 2)


def test_compaction_purges_deletion_vectors(loads):
    rows = "".join(f"|{i}" for i in range(10))
    loads.write("append", f"id{rows}", "--property", "delta.enableDeletionVectors=true")
    loads.write("delete", None, "--where", "id = 4")
    assert loads.write("optimize", None)["rows_rewritten"] == 9
    (file,) = live_files(loads.table)
    assert not file.get("deletionVector") and len(delta_rows(loads.table)) == 9


def share_of_files_holding(table, column, number):
    bounds = [statistics(file) for file in live_files(table)]
    return sum(b["minValues"][column] <= number <= b["maxValues"][column] for b in bounds) / len(
        bounds
    )


def test_sorting_and_z_order_narrow_the_files_ranges(loads, tmp_path):
    dice = random.Random(3)
    count = 40_000
    rows = pa.table({name: [dice.randrange(10**6) for _ in range(count)] for name in "xy"})
    pq.write_table(rows, tmp_path / "rows.parquet")
    loads.tblctl("append", loads.table, "rows.parquet", "--property", "delta.targetFileSize=2kb")
    assert share_of_files_holding(loads.table, "x", 300_000) == 1
    loads.write("optimize", None, "--sort-by", "x")
    assert share_of_files_holding(loads.table, "x", 300_000) < 0.1
    loads.write("optimize", None, "--zorder", "x, y")
    assert all(share_of_files_holding(loads.table, name, 300_000) < 0.45 for name in "xy")
    order = [("x", "ascending"), ("y", "ascending")]
    assert delta_arrow(loads.table).sort_by(order).to_pydict() == rows.sort_by(order).to_pydict()
    assert "'z'" in loads.refused(2, "optimize", None, "--sort-by", "z")
    assert "give one" in loads.refused(2, "optimize", None, "--sort-by", "x", "--zorder", "y")


def test_the_row_hash_tag_is_kept_only_where_every_input_had_it(loads):
    scd2 = ["--key", "id", "--scd2", "--partition-by", "p"]
    loads.merge("id,p,v|1,a,x|2,b,x", *scd2, "--at", "2024-03-01")
    loads.merge("id,p,v|3,a,x|4,b,x", "--at", "2024-03-02")
    foreign = next(f for f in actions(loads.table, 1, "add") if f["partitionValues"]["p"] == "b")
    write_commit(loads.table, 2, {"add": {**foreign, "tags": None, "dataChange": False}})
    loads.write("optimize", None)
    tagged = {
        f["partitionValues"]["p"]: "tblctl.rowHash" in f["tags"] for f in live_files(loads.table)
    }
    assert tagged == {"a": True, "b": False}


@pytest.mark.parametrize("automatic", [False, True])
def test_a_pile_of_small_files_is_compacted_or_pointed_out(loads, automatic):
    setting = f"delta.autoOptimize.autoCompact={str(automatic).lower()}"
    loads.write("append", "id|1", "--property", setting)
    (first,) = actions(loads.table, 0, "add")
    for version in range(1, 20):
        copies = [f"copy-{version}-{i}.parquet" for i in range(4)]
        for name in copies:
            (loads.table / name).hardlink_to(loads.table / first["path"])
        write_commit(loads.table, version, *({"add": {**first, "path": name}} for name in copies))
    warning = loads.tblctl("append", loads.table, loads.file("id|2")).stderr
    assert ("78 small files" in warning) != automatic
    assert len(live_files(loads.table)) == (1 if automatic else 78)
    assert loads.tblctl.count(loads.table) == 78
