"""merge on tables that keep no history, and keys in the other writes."""

import pytest

from support.loads import counts

PEOPLE = "id,name,city|1,Ann,Oslo|2,Bob,Rome|3,Cy,|4,Di,Lima"


@pytest.fixture
def people(loads):
    assert loads.merge(PEOPLE, "--key", "id") == {"inserted": 4}
    return loads


def test_every_source_row_is_counted_once(people):
    result = people.write("merge", "id,name,city|1,Ann,Oslo|2,Bob,Bern|5,Ed,|5,Ed,|3,Cy,")
    assert counts(result) == {"inserted": 1, "updated": 1, "unchanged": 2, "duplicates": 1}
    assert (result["source_rows"], result["version"], result["committed"]) == (5, 1, True)
    assert people.rows("--columns", "id,city") == [
        (1, "Oslo"),
        (2, "Bern"),
        (3, None),
        (4, "Lima"),
        (5, None),
    ]


def test_a_write_that_changes_nothing_commits_nothing(people):
    result = people.write("merge", PEOPLE, "--snapshot")
    assert (result["committed"], result["version"], result["unchanged"]) == (False, 0, 4)


def test_a_dry_run_counts_and_commits_nothing(people):
    result = people.write("merge", "id,name,city|1,Ann,Kyiv|9,Zed,", "--dry-run")
    assert (result["committed"], result["version"], counts(result)) == (
        False,
        0,
        {"inserted": 1, "updated": 1},
    )
    assert len(people.rows()) == 4


def test_nan_equals_nan_and_negative_zero_equals_zero(loads):
    loads.merge("id,x|1,NaN|2,0.0|3,1.5", "--key", "id", "--schema", "x DOUBLE")
    for options in ([], ["--snapshot"]):
        assert loads.merge("id,x|1,NaN|2,-0.0|3,1.5", *options) == {"unchanged": 3}


@pytest.mark.parametrize("options", [[], ["--snapshot"]])
@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("7,A,|7,B,", ["id = 7", "line 6", "line 7", "--sequence"]),
        ("1,Other,Oslo", ["id = 1", "--sequence"]),
        (",A,", ["line 6", "'id'", "NULL"]),
        ("19.99,A,", ["line 6", "19.99", "id"]),
    ],
)
def test_bad_rows_are_refused_by_name(people, rows, words, options):
    message = people.refused(3, "merge", f"{PEOPLE}|{rows}", *options)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("code", "text", "options", "word"),
    [
        (3, "id,name|1,A", [], "city"),
        (3, "name,city|A,B", ["--columns", "name"], "id"),
        (3, "id,name,city,age|1,A,B,3", [], "--evolve"),
        (3, "id,name,city", ["--snapshot"], "--max-delete"),
        (3, "id,name,city|1,Ann,Oslo", ["--snapshot"], "--max-delete 75%"),
        (3, "id,name,city|1,Ann,Oslo", ["--snapshot", "--max-delete", "2"], "3 of 4"),
        (3, PEOPLE, ["--delete-when", "id > 1", "--max-delete", "50%"], "3 of 4"),
        (2, PEOPLE, ["--key", "name"], "remembers"),
        (2, PEOPLE, ["--key", "idd"], "did you mean"),
        (2, PEOPLE, ["--columns", "town"], "town"),
        (2, PEOPLE, ["--except", "op"], "op"),
        (2, PEOPLE, ["--rename", "x=y"], "'x'"),
        (2, PEOPLE, ["--filter", "id >"], "--filter"),
        (2, PEOPLE, ["--scope", "id > 1"], "--snapshot"),
        (2, PEOPLE, ["--update-only", "--insert-only"], "--insert-only"),
        (2, PEOPLE, ["--snapshot", "--incremental", "id"], "--incremental"),
        (2, PEOPLE, ["--snapshot", "--max-delete", "most"], "most"),
        (2, PEOPLE, ["--at", "2024-01-01"], "--scd2"),
        (2, PEOPLE, ["--scd2"], "valid_from"),
        (2, PEOPLE, ["--txn", "nightly"], "APP:N"),
        (2, PEOPLE, ["--schema", "id INT"], "BIGINT"),
        (2, PEOPLE, ["--partition-by", "city"], "partitioned"),
    ],
)
def test_refusals_name_their_cause(people, code, text, options, word):
    assert word in people.refused(code, "merge", text, *options)


def test_a_refused_first_load_leaves_no_table(loads):
    assert "--key" in loads.tblctl.fails(2, "merge", loads.table, loads.file(PEOPLE))
    assert "id = 1" in loads.tblctl.fails(
        3, "merge", loads.table, loads.file(PEOPLE + "|1,X,"), "--key", "id"
    )
    loads.tblctl.fails(5, "scan", loads.table)


def test_a_cut_off_parquet_source_is_refused(people, write_file, tmp_path):
    people.tblctl("export", people.table, tmp_path / "whole.parquet")
    cut = write_file("cut.parquet", (tmp_path / "whole.parquet").read_bytes()[:-9])
    assert "cut.parquet" in people.refused(5, "merge", None, cut)


def test_snapshot_deletes_missing_keys_in_its_scope(people):
    assert people.merge("id,name,city|3,Cy,Baku", "--snapshot", "--scope", "id >= 3") == {
        "updated": 1,
        "deleted": 1,
    }
    assert people.rows("--columns", "id") == [(1,), (2,), (3,)]
    assert people.merge("id,name,city", "--snapshot", "--max-delete", "100%") == {"deleted": 3}


def test_composite_keys_compare_by_value(loads):
    loads.merge("a,b,v|x1,23,1|x12,3,2", "--key", "A, b", "--schema", "b STRING")
    assert loads.merge("b,a,v|23,x1,5|3,x1,6", "--key", "b,a") == {"inserted": 1, "updated": 1}
    assert loads.rows() == [("x1", "23", 5), ("x1", "3", 6), ("x12", "3", 2)]


def test_columns_limits_the_update_but_not_the_insert(people):
    assert people.merge("id,name,city|1,X,Kyiv|9,Zed,Baku", "--columns", "city") == {
        "inserted": 1,
        "updated": 1,
    }
    people.merge("id,city|2,|8,Riga", "--columns", "city")
    assert people.rows("--where", "id NOT IN (3, 4)") == [
        (1, "Ann", "Kyiv"),
        (2, "Bob", None),
        (8, None, "Riga"),
        (9, "Zed", "Baku"),
    ]


@pytest.mark.parametrize(
    ("flag", "names"), [("--update-only", [("X",)]), ("--insert-only", [("Ann",), ("Zed",)])]
)
def test_rows_passed_over_are_unchanged_with_a_warning(people, flag, names):
    done = people.tblctl("merge", people.table, people.file("id,name,city|1,X,|9,Zed,"), flag)
    assert f"{flag} passed over 1 row" in done.stderr
    assert "1 unchanged" in done.stdout
    assert people.rows("--columns", "name", "--where", "id IN (1, 9)") == names


def test_delete_when(people):
    changes = "op,id,name,city|D,1,,|U,2,Bo,Rome|D,9,,"
    assert people.merge(changes, "--delete-when", "op = 'D'", "--except", "op") == {
        "updated": 1,
        "deleted": 1,
        "unchanged": 1,
    }
    assert people.rows("--columns", "name") == [("Bo",), ("Cy",), ("Di",)]


@pytest.mark.parametrize("excepted", ["op", "op,n"])
def test_sequence_orders_rows_within_and_across_loads(loads, excepted):
    def merge(rows, *options):
        return loads.merge(
            f"op,n,id,v|{rows}", "--delete-when", "op = 'D'", "--except", excepted, *options
        )

    assert merge("U,2,1,new|U,1,1,old|U,1,2,b|D,5,3,", "--key", "id", "--sequence", "n") == {
        "inserted": 2,
        "duplicates": 1,
        "unchanged": 1,
    }
    assert merge("U,1,1,old|D,4,2,|U,4,3,late") == {"deleted": 1, "unchanged": 2}
    assert merge("U,3,2,late|U,2,1,new|D,1,1,") == {"unchanged": 2, "duplicates": 1}
    assert loads.rows("--columns", "id,v") == [(1, "new")]
    assert merge("U,6,3,back") == {"inserted": 1}
    for rows in ("U,9,1,a|U,9,1,b", "U,2,1,other"):
        assert "id = 1" in loads.refused(3, "merge", f"op,n,id,v|{rows}", "--except", excepted)
    assert "NULL" in loads.refused(3, "merge", "op,n,id,v|U,,1,a", "--except", excepted)
    assert merge("U,2,1,other", "--restate") == {"updated": 1}


def test_only_a_snapshot_or_a_later_row_revives_a_vanished_key(loads):
    loads.merge("id,n|1,5|2,5", "--key", "id", "--sequence", "n")
    assert loads.merge("id,n|1,5", "--snapshot") == {"deleted": 1, "unchanged": 1}
    assert loads.merge("id,n|2,5") == {"unchanged": 1}
    assert loads.merge("id,n|1,5|2,5", "--snapshot") == {"inserted": 1, "unchanged": 1}


def test_an_empty_table_remembers_deletions_until_it_is_overwritten(loads):
    loads.merge("id,n|1,5", "--key", "id", "--sequence", "n", "--delete-when", "true")
    assert loads.merge("id,n|1,4") == {"unchanged": 1}
    assert counts(loads.write("append", "id,n|1,4")) == {"unchanged": 1}
    loads.write("overwrite", "id,n|2,1")
    assert loads.merge("id,n|1,4") == {"inserted": 1}


def test_txn_skips_what_was_committed(people):
    assert people.write("merge", PEOPLE, "--txn", "feed:7")["committed"]
    assert not people.write("merge", "id,name,city|9,Zed,", "--txn", "feed:7")["committed"]
    assert people.merge("id,name,city|9,Zed,", "--txn", "feed:8") == {"inserted": 1}


def test_rows_move_between_partitions(loads):
    loads.merge("id,at|1,2024-01-31|2,2024-02-01", "--key", "id", "--partition-by", "month(at)")
    assert loads.merge("id,at|1,2024-03-05|2,2024-02-09") == {"updated": 2}
    assert loads.rows() == [(1, "2024-03-05", "2024-03-01"), (2, "2024-02-09", "2024-02-01")]


def test_append_and_overwrite_enforce_the_key(people):
    assert "id = 2" in people.refused(3, "append", "id,name,city|9,Zed,|2,Bob,Rome")
    assert "id = 9" in people.refused(3, "overwrite", "id,name,city|9,A,|9,B,")
    assert "id = 1" in people.refused(
        3, "overwrite", "id,name,city|1,A,Rome", "--where", "city = 'Rome'"
    )
    assert "--where" in people.refused(
        3, "overwrite", "id,name,city|7,A,Baku", "--where", "city = 'Rome'"
    )
    assert counts(people.write("append", "id,name,city|9,Zed,|9,Zed,")) == {
        "inserted": 1,
        "duplicates": 1,
    }
    assert counts(
        people.write("overwrite", "id,name,city|2,B,Rome", "--where", "city = 'Rome'")
    ) == {"inserted": 1, "deleted": 1}
    assert counts(people.write("overwrite", "id,name,city|2,C,")) == {"inserted": 1, "deleted": 5}


def test_duplicates_in_the_table_are_reported_with_their_repair(loads):
    loads.write("append", "id,v|1,a|1,b|2,c")
    message = loads.refused(3, "merge", "id,v|2,d", "--key", "id")
    assert "id = 1" in message
    assert "--repair" in message
    assert loads.merge("id,v|1,b|2,c", "--key", "id", "--snapshot", "--repair")["deleted"] == 1
    assert loads.rows() == [(1, "b"), (2, "c")]


def test_update_and_delete_touch_only_rows_where_the_predicate_is_true(people):
    result = people.write(
        "update",
        None,
        "--set",
        "name = upper(name)",
        "--set",
        "city = name",
        "--where",
        "city <> 'Rome'",
    )
    assert counts(result) == {"updated": 2}
    assert counts(people.write("update", None, "--set", "name = upper(name)")) == {
        "updated": 2,
        "unchanged": 2,
    }
    assert counts(people.write("delete", None, "--where", "city <> 'Rome'")) == {"deleted": 2}
    assert people.rows() == [(2, "BOB", "Rome"), (3, "CY", None)]
    assert not people.write("delete", None, "--where", "id = 99")["committed"]


def test_update_enforces_the_key_and_the_types(people):
    assert "id = 2" in people.refused(3, "update", None, "--set", "id = 2", "--where", "id = 1")
    assert "id = 7" in people.refused(3, "update", None, "--set", "id = 7")
    assert "NULL" in people.refused(3, "update", None, "--set", "id = NULL", "--where", "id = 1")
    assert "1.5" in people.refused(3, "update", None, "--set", "id = 1.5", "--where", "id = 1")
    assert "town" in people.refused(2, "update", None, "--set", "town = 1")
    assert "--where" in people.refused(2, "delete", None)
    assert counts(people.write("update", None, "--set", "id = id + 1")) == {"updated": 4}


def test_create(loads):
    assert (
        loads.write(
            "create", None, "--schema", "id BIGINT NOT NULL, v DECIMAL(5,2) NOT NULL", "--key", "id"
        )["version"]
        == 0
    )
    assert "already" in loads.refused(2, "create", None, "--schema", "id BIGINT")
    assert "line 2" in loads.refused(3, "merge", "id,v|1,")
    assert "1.005" in loads.refused(3, "merge", "id,v|1,1.005")
    assert loads.merge("id,v|1,1.5") == {"inserted": 1}
