"""Skipping changes how much is read, and never the answer."""

import datetime as dt
import decimal
import random
import resource

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import WriterProperties

from support.peers import delta_write
from support.table_files import actions, file_path, live_files, statistics, write_commit

ROWS = 30_000
START = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
LONG = "x" * 70


def awkward_rows():
    """Mostly ordered columns, with the values that statistics are known to get wrong."""
    dice = random.Random(1)
    ids = range(ROWS)
    odd = {7: float("nan"), 12_000: float("inf"), 20_000: -0.0, 20_001: None}
    return pa.table(
        {
            "id": pa.array(ids),
            "part": [(9, 10, None)[i * 3 // ROWS] for i in ids],
            "sparse": [i // 50 if i // 5000 % 2 and dice.random() < 0.5 else None for i in ids],
            "real": [odd.get(i, i / 4 - 5000) for i in ids],
            "text": [f"{LONG}{i:05}é" for i in ids],
            "time": [START + dt.timedelta(microseconds=i * 1001) for i in ids],
            "money": pa.array(
                [decimal.Decimal(f"1234567890123{i:06}.01") for i in ids], pa.decimal128(21, 2)
            ),
            "nest": [None if i % 997 == 0 else {"a": "s", "n": i // 10} for i in ids],
        }
    )


def random_condition(dice, edges):
    i = dice.choice([dice.randrange(ROWS), dice.choice(edges)])
    time = (START + dt.timedelta(microseconds=i * 1001)).isoformat(" ")
    column, literal = dice.choice(
        [
            ("id", i),
            ("part", dice.choice([9, 10])),
            ("sparse", i // 50),
            ("real", dice.choice([i / 4 - 5000, 0, "CAST('NaN' AS DOUBLE)"])),
            ("text", f"'{LONG}{i:05}é'"),
            ("time", f"'{time}'"),
            ("money", f"1234567890123{i:06}.01"),
            ("nest.n", i // 10),
        ]
    )
    test = dice.choice(["= {}", "= {}", "< {}", "<= {}", "> {}", ">= {}", "<> {}", "IS NULL"])
    return f"{column} {test.format(literal)}"


def random_predicate(dice, edges):
    shape = dice.choice(["{}", "{}", "{} AND {}", "{} OR {}", "NOT ({} OR {})", "NOT {} AND {}"])
    return shape.format(random_condition(dice, edges), random_condition(dice, edges))


@pytest.mark.parametrize("writer", ["tblctl", "deletion vectors", "delta-rs"])
def test_random_predicates_agree_with_duckdb_with_skipping_on_and_off(
    tblctl, table_folder, tmp_path, writer
):
    rows = awkward_rows()
    pq.write_table(rows, tmp_path / "rows.parquet")
    database = duckdb.connect()
    database.execute(f"CREATE TABLE t AS FROM '{tmp_path / 'rows.parquet'}'")
    if writer == "delta-rs":
        small = WriterProperties(max_row_group_size=4000, data_page_row_count_limit=1000)
        delta_write(table_folder, rows, partition_by=["part"], writer_properties=small)
    else:
        marks = ["--property", "delta.enableDeletionVectors=true"] * (writer != "tblctl")
        layout = ["--key", "id", "--partition-by", "part", *marks]
        tblctl("append", table_folder, "rows.parquet", *layout)
        tblctl("delete", table_folder, "--where", "id % 11 = 3")
        database.execute("DELETE FROM t WHERE id % 11 = 3")
    dice = random.Random(writer)
    edges = [0, 3999, 4000, 9999, 10_000, 19_999, 20_000, ROWS - 1]
    for turn in range(16):
        where = random_predicate(dice, edges)
        expected = database.execute(f"SELECT id FROM t WHERE {where} ORDER BY id").fetchall()
        for skipping in ("on", "off") if turn % 2 else ("on",):
            scan = ["scan", table_folder, "--where", where, "--columns", "id"]
            found = tblctl(*scan, env={"TBL_SKIPPING": skipping}).stdout.split()[1:]
            assert sorted((int(id),) for id in found) == expected, (where, skipping)
        if turn % 2 == 0:
            assert tblctl.count(table_folder, "--where", where) == len(expected), where


def test_files_that_cannot_match_are_not_opened(tblctl, table_folder):
    for first, region in ((0, "eu"), (10, "eu"), (20, "us")):
        rows = [{"id": first + i, "region": region} for i in range(10)]
        delta_write(table_folder, rows, partition_by=["region"], mode="append")
    for action in live_files(table_folder):
        if statistics(action)["minValues"]["id"] != 10:
            file_path(table_folder, action).unlink()
    where = "id > 12 AND concat(region, '!') LIKE 'e%!'"
    assert len(tblctl.scan(table_folder, "--where", where)) == 7
    assert tblctl.count(table_folder) == 30
    assert tblctl.count(table_folder, "--where", "id >= 15") == 15
    tblctl("scan", table_folder, "--where", where, env={"TBL_SKIPPING": "off"}, code=5)


def test_a_partition_condition_that_fails_is_left_to_the_rows(tblctl, table_folder):
    rows = [{"p": "7", "is_number": True}, {"p": "x", "is_number": False}]
    delta_write(table_folder, rows, partition_by=["p"])
    assert tblctl.count(table_folder, "--where", "is_number AND CAST(p AS INT) = 7") == 1


def test_files_without_statistics_are_read(tblctl, table_folder):
    delta_write(table_folder, [{"id": 1}, {"id": 2}])
    (added,) = actions(table_folder, 0, "add")
    write_commit(table_folder, 1, {"add": {**added, "stats": None}})
    assert tblctl.count(table_folder) == 2
    assert tblctl.scan(table_folder, "--where", "id = 2") == [{"id": 2}]
    assert tblctl.count(table_folder, "--where", "id IS NULL") == 0


def test_more_files_than_descriptors_are_written_read_and_edited(tblctl, table_folder, tmp_path):
    def run(*arguments):
        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (180, 180))

        process = tblctl.start(*arguments, "--threads", "4", preexec_fn=limit)
        output, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
        return output

    rows = pa.table({"p": [i % 200 for i in range(400)], "v": range(400)})
    pq.write_table(rows, tmp_path / "rows.parquet")
    run("append", table_folder, "rows.parquet", "--partition-by", "p")
    run("update", table_folder, "--set", "v = -v", "--where", "v >= 200")
    assert len(live_files(table_folder)) == 200
    assert int(run("scan", table_folder, "--where", "v % 2 = -1", "--count")) == 100


def test_row_groups_and_pages_that_cannot_match_are_not_read(tblctl, table_folder, tmp_path):
    """Damage shows what is read: the first page of keys, in the first of two row groups."""
    pq.write_table(pa.table({"id": range(0, 400_000, 2)}), tmp_path / "rows.parquet")
    tblctl("append", table_folder, "rows.parquet", "--key", "id")
    (path,) = (file_path(table_folder, file) for file in live_files(table_folder))
    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups == 2
    content = bytearray(path.read_bytes())
    content[metadata.row_group(0).column(0).data_page_offset + 30] ^= 1
    path.write_bytes(content)
    tblctl("scan", table_folder, "--where", "id = 2", code=5)
    assert tblctl.count(table_folder, "--where", "id > 399990") == 4  # by the row group's bounds
    assert tblctl.count(table_folder, "--where", "id = 200000") == 1  # by the page index
    assert tblctl.count(table_folder, "--where", "id = 3") == 0  # by the Bloom filter
    assert tblctl.json("merge", table_folder, "-", stdin="id\n200000\n")["unchanged"] == 1
    assert tblctl.json("merge", table_folder, "-", stdin="id\n3\n")["inserted"] == 1
