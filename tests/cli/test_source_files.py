"""Sources other than one delimited file: JSON, workbooks, folders, globs and tables."""

import json
from datetime import time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def types_of(tblctl, location):
    return {c["name"]: c["type"] for c in tblctl.json("describe", location)["columns"]}


def test_json_keeps_nesting_and_every_digit(tblctl, table_folder, write_file):
    lines = [
        '{"id": 9007199254740993, "exact": 1234567890123456789.01, "who": {"tags": ["a"]}}',
        '{"ID": 2, "who": {"age": 3, "tags": []}, "digits": "12", "mixed": 1, "real": NaN}',
        '{"id": 3, "huge": 18446744073709551616, "mixed": {"a": 1}, "none": null, "real": 1}',
    ]
    tblctl("append", table_folder, write_file("in.jsonl", "\n".join(lines)))
    types = types_of(tblctl, table_folder)
    assert types.pop("who").replace(" ", "") == "STRUCT<tags:ARRAY<STRING>,age:BIGINT>"
    assert types == {
        "id": "BIGINT",
        "exact": "DECIMAL(38,2)",
        "digits": "STRING",
        "mixed": "STRING",
        "real": "DOUBLE",
        "huge": "DECIMAL(38,0)",
        "none": "STRING",
    }
    printed = tblctl("scan", table_folder, "--format", "jsonl").stdout.splitlines()
    first, second, third = (json.loads(line, parse_float=Decimal) for line in printed)
    assert (first["id"], first["exact"]) == (2**53 + 1, Decimal("1234567890123456789.01"))
    assert (first["who"], third["who"]) == ({"tags": ["a"], "age": None}, None)
    assert (second["id"], second["real"], second["mixed"]) == (2, "NaN", "1")
    assert (third["huge"], third["mixed"]) == (2**64, '{"a": 1}')


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": 1}\n\n{"a": 2\n{"a": 3}\n', "line 3: the JSON is cut off"),
        ('{"a": 1}\n{"a": 1, "A": 2}\n', "line 2"),
        ('{"a": 1}\n[2]\n', "line 2: a row must be a JSON object"),
        ('[\n{"a": 1},\n{"a": 2}', "cut off"),
        ('[\n{"a": 1},\n{"a": oops}\n]', "line 3: the JSON is wrong"),
    ],
)
def test_bad_json_is_refused_by_line(tblctl, table_folder, write_file, text, words):
    assert words in tblctl.fails(3, "append", table_folder, write_file("in.json", text))


def test_bad_json_lines_become_rejects_and_add_no_columns(tblctl, table_folder, write_file):
    tblctl("create", table_folder, "--schema", "a INT, l ARRAY<INT>")
    text = '{"a": 1}\n{"a": 2, "junk": 1, \n{"a": 3, "l": [1, 2.5]}\n{"a": 4, "l": [4]}\n'
    tblctl("append", table_folder, write_file("in.jsonl", text), "--rejects", "rejects")
    assert tblctl.scan(table_folder) == [{"a": 1, "l": None}, {"a": 4, "l": [4]}]
    assert sorted((r["_line"], r["a"]) for r in tblctl.scan("rejects")) == [(2, "2"), (3, "3")]


@pytest.mark.parametrize("layout", ["lines", "array", "indented array"])
def test_large_json_is_cut_between_records(tblctl, table_folder, write_file, layout):
    rows = [{"id": n, "items": [{"id": 1}, {"id": 2}], "s": '},{"id": ' * 9} for n in range(9000)]
    text = json.dumps(rows, indent=1 if layout == "indented array" else None)
    if layout == "lines":
        text = "\n".join(map(json.dumps, rows))
    tblctl("append", table_folder, write_file("in.json", text))
    assert tblctl.scan(table_folder) == rows


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_sheet_chooses_among_a_workbook_s_sheets(tblctl, table_folder, tmp_path):
    path = tmp_path / "in.xlsx"
    save_workbook(path, Notes=[["read me"]], Data=[["a", "b"], [0.1, time(9, 30)], [2]])
    assert "--sheet" in tblctl.fails(3, "append", table_folder, path)
    assert "'Notes', 'Data'" in tblctl.fails(2, "append", table_folder, path, "--sheet", "x")
    tblctl("append", table_folder, path, "--sheet", "data")
    assert tblctl.scan(table_folder) == [{"a": 0.1, "b": "09:30:00"}, {"a": 2, "b": None}]


def test_workbook_errors_name_the_row(tblctl, table_folder, tmp_path):
    path = tmp_path / "in.xlsx"
    save_workbook(path, Data=[["a", "b"], [1, "x\ny"], [], [1.5, "z"]])
    assert "line 4" in tblctl.fails(3, "append", table_folder, path, "--schema", "a INT")
    save_workbook(path, Data=[["a", "b"], [1, "=A2*2"]])
    assert "row 2, column 2: a formula" in tblctl.fails(3, "append", table_folder, path)


def test_a_folder_unites_its_files_and_partitions(tblctl, table_folder, tmp_path, write_file):
    write_file("in/day=2024-01-01/city=a%2Fb/1.csv", "id,n\n1,1\n")
    write_file("in/day=2024-01-02/city=__HIVE_DEFAULT_PARTITION__/2.csv", "N;id\n2,5;2\n")
    write_file("in/day=2024-01-03/city=c/3.jsonl", '{"id": 3}\n')
    path = write_file("in/day=2024-01-04/city=d/4.parquet", "")
    pq.write_table(pa.table({"n": [4.0], "id": pa.array([4], pa.int32())}), path)
    for name in ["_SUCCESS", ".1.csv.crc", "README.md", "_temporary/5.csv"]:
        write_file(f"in/{name}", "junk\n")
    tblctl("append", table_folder, tmp_path / "in")
    assert [list(row.values()) for row in tblctl.scan(table_folder, "--order-by", "id")] == [
        [1, 1, "2024-01-01", "a/b"],
        [2, 2.5, "2024-01-02", None],
        [3, None, "2024-01-03", "c"],
        [4, 4, "2024-01-04", "d"],
    ]
    assert types_of(tblctl, table_folder)["day"] == "DATE"
    for pattern, rows in [("in/*/*/*.csv", 2), ("in/**/*.jsonl", 1), ("in/day=*-0[12]", 2)]:
        assert tblctl.json("describe", pattern)["rows"] == rows


def test_a_file_that_lacks_a_column_needs_evolve(tblctl, table_folder, write_file):
    files = write_file("1.csv", "a,b\n1,2\n"), write_file("2.csv", "a\n3\n")
    tblctl("append", table_folder, files[0])
    assert "2.csv lacks column 'b'" in tblctl.fails(3, "append", table_folder, *files)
    assert tblctl.json("append", table_folder, *files, "--evolve")["inserted"] == 2


def test_a_table_is_a_source_but_not_as_loose_files(tblctl, table_folder, write_file):
    tblctl("merge", "lake/t", write_file("1.csv", "a,b\n1,old\n"), "--key", "a")
    tblctl("merge", "lake/t", write_file("1.csv", "a,b\n1,new\n"))
    tblctl("append", table_folder, "lake/t")
    assert tblctl.scan(table_folder) == [{"a": 1, "b": "new"}]
    assert "holds a table" in tblctl.fails(2, "append", table_folder, "lake")


@pytest.mark.parametrize("source", ["absent.csv", "absent/*.csv"])
def test_a_missing_source_cannot_be_used(tblctl, table_folder, source):
    assert source in tblctl.fails(5, "append", table_folder, source)


@pytest.mark.parametrize(
    ("sure", "doubtful", "flag"),
    [("1.5", "1,234", "--decimal"), ("01/31/2024", "01/02/2024", "--date-format")],
)
def test_only_files_with_its_delimiter_settle_a_file(tblctl, write_file, sure, doubtful, flag):
    write_file("in/2.csv", f"a;v\n2;{doubtful}\n")
    write_file("in/1.csv", f"a,v\n1,{sure}\n")
    assert flag in tblctl.fails(3, "append", "t", "in")
    write_file("in/1.csv", f"a;v\n1;{sure}\n")
    assert tblctl.json("append", "t", "in")["inserted"] == 2


@pytest.mark.parametrize(
    ("rows", "flag"),
    [
        ([["n", "typed"], [2.5, "1,234"]], "--decimal"),
        ([[None, "id", "name"], [None, 1, "a"], [], [None, "Source: us"]], "--footer 2"),
    ],
)
def test_what_a_workbook_cannot_settle_names_its_option(tblctl, tmp_path, rows, flag):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    assert flag in tblctl.fails(3, "append", "t", "in.xlsx")
