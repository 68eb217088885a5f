"""The rows that real programs are asked to export, and the check that they came through."""

COLUMNS = "id BIGINT, name VARCHAR(40), amount DOUBLE PRECISION, born DATE"
ROWS = [
    {"id": 1, "name": "Zoë Müller", "amount": 1234.5, "born": "2024-01-31"},
    {"id": 2, "name": 'O"Neil, Pat', "amount": -0.25, "born": None},
    {"id": 3, "name": None, "amount": None, "born": "1999-12-03"},
    {"id": 4, "name": "C++", "amount": 7, "born": "2024-03-04"},
]
AWKWARD_ROW = {"id": 5, "name": "two\nlines | a\\b", "amount": 1, "born": None}


def script(rows):
    def literal(value):
        return "NULL" if value is None else f"'{value}'"

    values = ", ".join(f"({', '.join(map(literal, row.values()))})" for row in rows)
    return f"CREATE TEMPORARY TABLE t ({COLUMNS}); INSERT INTO t VALUES {values};"


def check_export(tblctl, table, exported, rows, *options):
    """It creates a table of these rows, and then merges into it without a change."""
    tblctl("merge", table, "-", "--key", "id", *options, stdin=exported)
    assert tblctl.scan(table, "--order-by", "id") == rows, exported
    assert tblctl.json("merge", table, "-", *options, stdin=exported)["unchanged"] == len(rows)
