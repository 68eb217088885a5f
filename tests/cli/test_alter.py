"""alter."""

import pytest

MAPPED = ["--property", "delta.columnMapping.mode=name"]


@pytest.fixture
def stock(loads):
    loads.merge("id,n,note|1,5,a|2,,b", "--key", "id")
    return loads


def alter(loads, *options):
    return loads.write("alter", None, *options)


def test_an_added_column_is_null_and_rewrites_nothing(stock):
    result = alter(stock, "--add-column", "price DECIMAL(5,2), tags ARRAY<STRING>")
    assert (result["version"], result["files_added"]) == (1, 0)
    assert stock.rows() == [(1, 5, "a", None, None), (2, None, "b", None, None)]
    commit = stock.tblctl.rows("history", stock.table)[0]
    assert (commit["operation"], commit["inserted"], commit["deleted"]) == ("ADD COLUMNS", 0, 0)


@pytest.mark.parametrize(
    ("code", "options", "word"),
    [
        (2, [], "--add-column"),
        (2, ["--add-column", "N INT"], "already"),
        (3, ["--add-column", "x INT NOT NULL"], "NULL"),
        (2, ["--property", "delta.apendOnly=true"], "did you mean delta.appendOnly"),
        (2, ["--rename-column", "n=m"], "delta.columnMapping.mode=name"),
        (2, ["--drop-column", "n"], "delta.columnMapping.mode=name"),
        (2, [*MAPPED, "--drop-column", "id"], "tblctl.key"),
        (2, [*MAPPED, "--rename-column", "n=NOTE"], "two columns"),
        (3, ["--not-null", "n"], "1 row"),
        (3, ["--add-check", "positive=n > 0"], "1 row"),
        (2, ["--add-check", "odd=m > 0"], "'m'"),
        (2, ["--drop-check", "positive"], "positive"),
        (3, ["--property", "tblctl.key=n"], "NULL"),
        (2, ["--property", "delta.checkpointInterval=often"], "often"),
        (2, ["--property", "delta.inCommitTimestampEnablementVersion=9"], "maintains"),
        (2, ["--unset-property", "delta.rowTracking.materializedRowIdColumnName"], "maintains"),
    ],
)
def test_refusals(stock, code, options, word):
    assert word in stock.refused(code, "alter", None, *options)


def test_rules_hold_until_they_are_dropped(stock):
    alter(stock, "--add-check", "Small=id < 10", "--not-null", "note")
    assert "small" in stock.refused(3, "merge", "id,n,note|10,1,x")
    assert "note" in stock.refused(3, "update", None, "--set", "note = NULL")
    assert "small" in stock.refused(2, "alter", None, *MAPPED, "--rename-column", "id=code")
    alter(stock, "--drop-check", "SMALL", "--nullable", "note")
    assert stock.merge("id,n,note|10,1,") == {"inserted": 1}


def test_settings_follow_a_rename_and_a_dropped_column_stays_gone(stock):
    done = stock.tblctl(
        "alter", stock.table, *MAPPED, "--rename-column", "id=code", "--drop-column", "note"
    )
    assert "columnMapping" in done.stderr
    alter(stock, "--add-column", "note STRING")
    assert stock.merge("code,n,note|1,5,|2,7,") == {"updated": 1, "unchanged": 1}
    assert stock.tblctl.scan(stock.table, "--version", 0, "--where", "id = 1") == [
        {"id": 1, "n": 5, "note": "a"}
    ]


def test_history_outlives_renames_and_drops(loads):
    loads.merge(
        "id,a,b,at|1,x,y,2024-03-01|1,x,y,2024-03-09", "--key", "id", "--scd2", "--sequence", "at"
    )
    alter(
        loads,
        *MAPPED,
        "--rename-column",
        "id=k",
        "--rename-column",
        "at=seen",
        "--drop-column",
        "b",
    )
    assert loads.merge("k,a,seen|1,x,2024-03-10") == {"unchanged": 1}
    loads.merge("k,a,seen|1,z,2024-03-05")
    assert loads.versions("k,a") == [(1, "x", 1, 5), (1, "z", 5, 9), (1, "x", 9, None)]


def test_fields_inside_structs(loads, write_file):
    loads.write("append", None, write_file("a.jsonl", '{"s": {"a": 1, "b": 2}}\n'), *MAPPED)
    alter(loads, "--rename-column", "s.a=c", "--drop-column", "s.b")
    assert loads.tblctl.scan(loads.table) == [{"s": {"c": 1}}]


def test_the_list_of_columns_with_statistics_follows_renames_and_drops(loads, write_file):
    listed = "delta.dataSkippingStatsColumns"
    rows = write_file("a.jsonl", '{"a": 1, "ab": 2, "b": 3, "s": {"x": 4, "y": 5}}\n')
    loads.write("append", None, rows, *MAPPED, "--property", f"{listed}=`a`,ab,b,s.x,`s`.`y`")
    renames = [word for pair in ("a=z", "s.x=w", "s=t") for word in ("--rename-column", pair)]
    alter(loads, *renames, "--drop-column", "b")
    described = loads.tblctl.json("describe", loads.table)
    assert described["properties"][listed].replace("`", "") == "z,ab,t.w,t.y"
