"""Updates and deletes on every kind of table, with delta-rs and Polars as the witnesses."""

import json
from collections import Counter

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import WriterProperties

from support.peers import delta_changes, delta_rows, delta_write, unordered
from support.table_files import actions, file_path, live_files, statistics, write_commit

MARKING = "delta.enableDeletionVectors=true"
KINDS = {
    "plain": [],
    "partitioned": ["--partition-by", "p"],
    "deletion vectors": ["--partition-by", "p", "--property", MARKING],
    "mapped by name": ["--partition-by", "p", "--property", "delta.columnMapping.mode=name"],
    "mapped by id": ["--property", "delta.columnMapping.mode=id"],
    "row tracking": ["--property", "delta.enableRowTracking=true"],
    "from delta-rs": None,
}


def first_rows(count):
    return [
        {
            "id": i,
            "p": i % 2,
            "name": None if i % 7 == 0 else f"n{i % 5}",
            "nest": {"tags": [i, None][: i % 3], "label": "x"} if i % 4 else None,
        }
        for i in range(count)
    ]


def changed(rows, test, **values):
    return [{**row, **values} if test(row) else row for row in rows]


# Each step is a command, and the same done to a list of rows.
STEPS = [
    (
        ["update", "--set", "name = 'n1'", "--where", "id % 9 = 1"],
        lambda rows: changed(rows, lambda row: row["id"] % 9 == 1, name="n1"),
    ),
    (
        ["delete", "--where", "name <> 'n2' AND id % 13 = 0"],
        lambda rows: [r for r in rows if r["name"] in (None, "n2") or r["id"] % 13],
    ),
    (
        ["update", "--set", "p = 1", "--set", "nest = NULL", "--where", "id % 31 = 2"],
        lambda rows: changed(rows, lambda row: row["id"] % 31 == 2, p=1, nest=None),
    ),
    (["delete", "--where", "id > 60"], lambda rows: [row for row in rows if row["id"] <= 60]),
    (["optimize"], lambda rows: rows),
]


def multiset(rows):
    return Counter(repr([row[name] for name in ("id", "p", "name", "nest")]) for row in rows)


def check_feed(feed, version, before, after):
    own = [row for row in feed if row["_commit_version"] == version]
    added = [row for row in own if row["_change_type"] in ("insert", "update_postimage")]
    removed = [row for row in own if row["_change_type"] in ("delete", "update_preimage")]
    assert multiset(added) == multiset(after) - multiset(before)
    assert multiset(removed) == multiset(before) - multiset(after)


@pytest.mark.parametrize("kind", KINDS)
def test_every_version_and_its_feed_match_a_model(tblctl, table_folder, tmp_path, kind):
    versions = [first_rows(200)]
    if KINDS[kind] is None:
        feed_on = {"delta.enableChangeDataFeed": "true"}
        groups = WriterProperties(max_row_group_size=32)
        delta_write(table_folder, versions[0], configuration=feed_on, writer_properties=groups)
    else:
        pq.write_table(pa.Table.from_pylist(versions[0]), tmp_path / "rows.parquet")
        tblctl("append", table_folder, "rows.parquet", *KINDS[kind])
    for (verb, *options), model in STEPS:
        if tblctl.json(verb, table_folder, *options)["committed"]:
            versions.append(model(versions[-1]))
    assert len(versions) >= 5
    assert unordered(tblctl.scan(table_folder)) == unordered(versions[-1])
    feeds = [tblctl.rows("changes", table_folder, "--from", "0")]
    if "mapped" not in kind:
        feeds.append(delta_changes(table_folder, 0))
    for version, rows in enumerate(versions):
        assert multiset(delta_rows(table_folder, version)) == multiset(rows)
        if "mapped" not in kind:
            by_polars = pl.read_delta(str(table_folder), version=version).to_dicts()
            assert multiset(by_polars) == multiset(rows)
        for feed in feeds:
            check_feed(feed, version, versions[version - 1] if version else [], rows)


@pytest.mark.parametrize("writer", ["tblctl", "delta-rs"])
def test_edits_across_batches_and_row_groups(tblctl, table_folder, tmp_path, writer):
    count = 150_000
    rows = pa.table({"id": range(count), "v": pa.repeat(0, count), "s": pa.repeat("a", count)})
    if writer == "tblctl":
        pq.write_table(rows, tmp_path / "rows.parquet")
        tblctl("append", table_folder, "rows.parquet", "--property", MARKING)
    else:
        groups = WriterProperties(max_row_group_size=60_000)
        delta_write(table_folder, rows, writer_properties=groups)
    tblctl("delete", table_folder, "--where", "id % 100 = 0")
    tblctl(
        "update", table_folder, "--set", "v = id % 4", "--set", "s = 'b'", "--where", "id % 3 = 0"
    )
    id, hit = pl.col("id"), pl.col("id") % 3 == 0
    expected = (
        pl.from_arrow(rows)
        .filter(id % 100 != 0)
        .with_columns(v=pl.when(hit).then(id % 4).otherwise(0))
        .with_columns(s=pl.when(hit).then(pl.lit("b")).otherwise("s"))
    )
    assert pl.read_delta(str(table_folder)).sort("id").equals(expected)


@pytest.fixture
def hundred_rows(write_file):
    return write_file("rows.csv", "id,v\n" + "".join(f"{i},0\n" for i in range(100)))


def test_few_rows_are_marked_and_many_spliced(tblctl, table_folder, hundred_rows):
    tblctl("append", table_folder, hundred_rows, "--property", MARKING)
    tblctl("delete", table_folder, "--where", "id < 3")
    tblctl("delete", table_folder, "--where", "id = 99")
    (marked,) = live_files(table_folder)
    assert marked["path"] == actions(table_folder, 0, "add")[0]["path"]
    assert marked["deletionVector"]["cardinality"] == 4
    assert (statistics(marked)["numRecords"], statistics(marked)["tightBounds"]) == (100, False)
    assert tblctl.count(table_folder) == 96
    tblctl("delete", table_folder, "--where", "id % 2 = 0")
    (spliced,) = live_files(table_folder)
    assert not spliced.get("deletionVector")
    assert [row["id"] for row in delta_rows(table_folder)] == list(range(3, 99, 2))


def test_removing_a_marked_file_writes_its_live_rows_to_the_feed(
    tblctl, table_folder, hundred_rows
):
    tblctl("append", table_folder, hundred_rows, "--property", MARKING)
    tblctl("delete", table_folder, "--where", "id < 3")
    assert tblctl.json("overwrite", table_folder, hundred_rows)["deleted"] == 97
    assert actions(table_folder, 2, "cdc")
    kinds = Counter(row["_change_type"] for row in delta_changes(table_folder, 2))
    assert kinds == {"delete": 97, "insert": 100}


def test_an_update_that_changes_nothing_commits_nothing(tblctl, table_folder, hundred_rows):
    tblctl("append", table_folder, hundred_rows)
    before = sorted(table_folder.rglob("*"))
    outcome = tblctl.json("update", table_folder, "--set", "v = v * 2")
    assert (outcome["committed"], outcome["updated"]) == (False, 0)
    assert sorted(table_folder.rglob("*")) == before


def test_a_splice_copies_the_columns_that_did_not_change(tblctl, table_folder, hundred_rows):
    def chunks():
        path = file_path(table_folder, live_files(table_folder)[0])
        group, content = pq.read_metadata(path).row_group(0), path.read_bytes()
        for column in map(group.column, range(2)):
            start = column.dictionary_page_offset or column.data_page_offset
            yield content[start : start + column.total_compressed_size]

    tblctl("append", table_folder, hundred_rows)
    old_ids, old_values = chunks()
    tblctl("update", table_folder, "--set", "v = 1", "--where", "id = 50")
    new_ids, new_values = chunks()
    assert new_ids == old_ids and new_values != old_values


def lineage(table):
    """Each row's stable ID and commit version by its `id`, worked out as the protocol says."""
    properties = actions(table, 0, "metaData")[0]["configuration"]
    id_column = properties["delta.rowTracking.materializedRowIdColumnName"]
    version_column = properties["delta.rowTracking.materializedRowCommitVersionColumnName"]
    found = {}
    for file in live_files(table):
        stored = pq.ParquetFile(file_path(table, file)).read().to_pylist()
        for position, row in enumerate(stored):
            row_id, version = row.get(id_column), row.get(version_column)
            found[row["id"]] = (
                file["baseRowId"] + position if row_id is None else row_id,
                file["defaultRowCommitVersion"] if version is None else version,
            )
    return found


def test_row_ids_survive_edits_moves_and_compaction(tblctl, table_folder, hundred_rows):
    tracking = ["--property", "delta.enableRowTracking=true", "--partition-by", "v"]
    tblctl("append", table_folder, hundred_rows, *tracking)
    expected = lineage(table_folder)
    tblctl("delete", table_folder, "--where", "id = 0")
    tblctl("update", table_folder, "--set", "id = 500", "--where", "id = 5")
    tblctl("update", table_folder, "--set", "v = 1", "--where", "id = 7")
    tblctl("optimize", table_folder, "--sort-by", "id")
    del expected[0]
    expected[500] = (expected.pop(5)[0], 2)
    expected[7] = (expected[7][0], 3)
    assert lineage(table_folder) == expected


def test_a_widened_column_is_read_and_edited_in_old_files(tblctl, table_folder, write_file):
    layout = ["--schema", "id INT, n INT", "--property", "delta.enableTypeWidening=true"]
    tblctl("merge", table_folder, write_file("a.csv", "id,n\n1,1\n2,2\n"), "--key", "id", *layout)
    tblctl("merge", table_folder, write_file("b.csv", "id,n\n3,5000000000\n"), "--evolve")
    assert not actions(table_folder, 1, "remove")
    tblctl("update", table_folder, "--set", "n = n + 6000000000", "--where", "n = 2")
    found = tblctl.scan(table_folder, "--order-by", "id")
    assert [row["n"] for row in found] == [1, 6_000_000_002, 5_000_000_000]


def test_vectors_are_applied_but_not_written_once_the_property_is_off(
    tblctl, table_folder, hundred_rows
):
    tblctl("append", table_folder, hundred_rows, "--property", MARKING)
    tblctl("delete", table_folder, "--where", "id = 1")
    (metadata,) = actions(table_folder, 0, "metaData")
    metadata["configuration"]["delta.enableDeletionVectors"] = "false"
    write_commit(table_folder, 2, {"metaData": metadata})
    assert len(tblctl.scan(table_folder)) == 99
    tblctl("delete", table_folder, "--where", "id = 2")
    assert not live_files(table_folder)[0].get("deletionVector")
    assert len(delta_rows(table_folder)) == 98


def test_a_variant_is_carried_through_a_rewrite_and_a_splice(tblctl, table_folder):
    variants = [{"metadata": b"\x01\x00\x00", "value": bytes([0x0C, i])} for i in range(3)]
    delta_write(table_folder, [{"id": i, "v": variants[i]} for i in range(3)])
    (metadata,) = actions(table_folder, 0, "metaData")
    schema = json.loads(metadata["schemaString"])
    schema["fields"][1]["type"] = "variant"
    features = {"readerFeatures": ["variantType"], "writerFeatures": ["variantType"]}
    write_commit(
        table_folder,
        1,
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"metaData": {**metadata, "schemaString": json.dumps(schema)}},
    )
    tblctl("update", table_folder, "--set", "id = 10", "--where", "id = 0")
    tblctl("delete", table_folder, "--where", "id = 1")
    (added,) = actions(table_folder, 3, "add")
    stored = pq.read_table(file_path(table_folder, added)).to_pylist()
    assert stored == [{"id": 10, "v": variants[0]}, {"id": 2, "v": variants[2]}]
