"""Seeded tables and queries in the SQL that Spark and DuckDB share."""

import base64
import datetime as dt
import json
import math
import os
from decimal import Decimal

import pyarrow as pa

# More seeds for a longer hunt: SQL_ROUNDS=20 pytest tests/interop/test_sql.py
ROUNDS = int(os.environ.get("SQL_ROUNDS", "1"))
WORDS = ["", "a", "ab", "abc", "b%", "Zoë", "naïve café", " pad ", "日本語", "it's"]
EPOCH = dt.datetime(2023, 12, 25)
INSTANT = EPOCH.replace(tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30)))
BYTES = [b"", b"\x00", b"\x00\x00", b"a", b"\x7f", b"\x80a", b"\xff" * 20]

COLUMNS = {
    "k": ("int", pa.int64(), lambda r: r.randrange(25)),
    "i": ("int", pa.int32(), lambda r: r.randrange(-9, 10)),
    "h": ("int", pa.int16(), lambda r: r.randrange(4)),
    "f": ("real", pa.float64(), lambda r: r.randrange(-40, 40) / 8),
    "g": ("real", pa.float32(), lambda r: r.randrange(-8, 8) / 2),
    "m": ("decimal", pa.decimal128(9, 2), lambda r: Decimal(r.randrange(-900, 900)) / 100),
    "s": ("text", pa.string(), lambda r: r.choice(WORDS)),
    "u": ("text", pa.string(), lambda r: f"u{r.randrange(1000)}"),
    "d": ("date", pa.date32(), lambda r: EPOCH.date() + dt.timedelta(r.randrange(70))),
    "t": ("time", pa.timestamp("us"), lambda r: EPOCH + dt.timedelta(hours=r.randrange(900))),
    "b": ("bool", pa.bool_(), lambda r: r.random() < 0.5),
    "y": ("bytes", pa.binary(), lambda r: r.choice(BYTES)),
    "z": (
        "instant",
        pa.timestamp("us", "UTC"),
        lambda r: INSTANT + dt.timedelta(hours=r.randrange(40), microseconds=r.randrange(2)),
    ),
    # Nothing inside these is NULL, which Spark sorts first there and DuckDB last.
    "l": ("array", pa.list_(pa.string()), lambda r: r.choices(WORDS[1:4], k=r.randint(1, 3))),
    "r": (
        "struct",
        pa.struct([("p", pa.int32()), ("q", pa.string())]),
        lambda r: {"p": r.randrange(3), "q": r.choice(WORDS[:4])},
    ),
}
KINDS = sorted({kind for kind, _, _ in COLUMNS.values()})

# {kind} stands for an operand of that kind.
FORMS = {
    "int": [
        "({int} + {int})",
        "({int} - {int})",
        "(CAST({int} AS BIGINT) * {int})",
        "({int} % 3)",
        "abs({int})",
        "length({text})",
        "month({date})",
        "hour({time})",
        "instr({text}, 'b')",
        "octet_length({bytes})",
        "hour({instant})",
        "({struct}).p",
    ],
    "real": ["({real} + {real})", "({real} * 2)", "({int} / 4)", "CAST({int} AS DOUBLE)"],
    "decimal": ["({decimal} + {decimal})", "({decimal} * 1.5)", "round({decimal}, 1)"],
    "text": [
        "upper({text})",
        "({text} || {text})",
        "substring({text}, 2, 2)",
        "trim({text})",
        "replace({text}, 'a', 'xy')",
        "CAST({int} AS STRING)",
        "hex({bytes})",
    ],
    "date": ["({date} + 3)", "CAST({time} AS DATE)", "last_day({date})"],
    "time": ["({time} + INTERVAL 5 HOUR)", "({time} - INTERVAL 1 MONTH)"],
    "bytes": ["({bytes} || {bytes})"],
    "instant": ["({instant} + INTERVAL 5 HOUR)", "date_trunc('day', {instant})"],
    "array": [],
    "struct": [],
    "bool": [
        "array_contains({array}, 'ab')",
        "({bool} AND {bool})",
        "({bool} OR {bool})",
        "(NOT {bool})",
        "({text} LIKE '%b%')",
        "({text} LIKE 'u_1%')",
        "({text} NOT LIKE 'a%')",
        "({int} IN (1, 2, 3, 20))",
        "({int} NOT IN (0, NULL))",
        "({text} IN ('a', 'u7', ''))",
        "({int} BETWEEN 2 AND {int})",
        "({int} < {decimal})",
    ],
}


def random_table(r, rows):
    """`id` is unique and ascending; every other column has NULLs."""
    columns = {"id": pa.array(range(rows), pa.int64())}
    for name, (_, arrow_type, make) in COLUMNS.items():
        values = [None if r.random() < 0.15 else make(r) for _ in range(rows)]
        columns[name] = pa.array(values, arrow_type)
    return pa.table(columns)


def literal(r, kind):
    value = r.choice([make for k, _, make in COLUMNS.values() if k == kind])(r)
    if kind == "text":
        return "'" + value.replace("'", "''") + "'"
    if kind == "bytes":
        return f"unhex('{value.hex()}')"
    if kind == "array":
        return f"split('{','.join(value)}', ',')"
    forms = {
        "date": "DATE '{}'",
        "time": "CAST('{}' AS TIMESTAMP_NTZ)",
        "instant": "CAST('{}' AS TIMESTAMP_LTZ)",
        "real": "({}e0)",
        "struct": "named_struct('p', {0[p]}, 'q', '{0[q]}')",
    }
    return forms.get(kind, "({})").format(value)


def column(r, tables, kind):
    return f"{r.choice(tables)}.{r.choice([n for n, c in COLUMNS.items() if c[0] == kind])}"


def expression(r, tables, kind, depth=2):
    def operand(of):
        return literal(r, of) if r.random() < 0.3 else expression(r, tables, of, depth - 1)

    roll = r.random()
    if kind == "bool" and roll < 0.5:
        of = r.choice(KINDS)
        left = expression(r, tables, of, depth - 1) if of != "bool" else column(r, tables, of)
        test = r.choice(["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", None])
        right = literal(r, of) if r.random() < 0.6 else column(r, tables, of)
        return f"({left} {test} {right})" if test else f"({left} IS {r.choice(['', 'NOT '])}NULL)"
    if depth <= 0 or roll > 0.85:
        return column(r, tables, kind)
    form = r.choice([*FORMS[kind], "coalesce({X}, {X})", "CASE WHEN {bool} THEN {X} ELSE {X} END"])
    pieces = form.replace("{X}", "{" + kind + "}").replace("}", "{").split("{")
    return "".join(operand(piece) if n % 2 else piece for n, piece in enumerate(pieces))


def from_clause(r):
    sql, tables = "a x", ["x"]
    for table, alias in [("b", "y"), ("c", "z")][: r.choice([0, 1, 1, 2])]:
        kind = r.choice(["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
        key = r.choice(["k", "k", "id", "u", "d", "m", "y", "z", "l", "r"])
        on = (
            f"{r.choice(tables)}.{key} {r.choice(['=', '=', 'IS NOT DISTINCT FROM'])} {alias}.{key}"
        )
        if r.random() < 0.5:
            on += f" AND {expression(r, [*tables, alias], 'bool', 1)}"
        if table == "c" and r.random() < 0.2:
            on = f"x.id < {alias}.i"
        sql += f" {kind} JOIN {table} {alias} ON {on}"
        tables += [] if kind in ("SEMI", "ANTI") else [alias]
    if r.random() < 0.6:
        sql += f" WHERE {expression(r, tables, 'bool')}"
    return sql, tables


def aggregate(r, tables):
    name = r.choice(["count", "count", "sum", "avg", "min", "max"])
    kinds = {"sum": ["int", "real", "decimal"], "avg": ["int", "real"]}.get(name, KINDS)
    distinct = "DISTINCT " if r.random() < 0.25 else ""
    only = f" FILTER (WHERE {expression(r, tables, 'bool', 1)})" if r.random() < 0.15 else ""
    return f"{name}({distinct}{expression(r, tables, r.choice(kinds), 1)}){only}"


def window(r, tables):
    partition = f"PARTITION BY {column(r, tables, r.choice(KINDS))} " if r.random() < 0.8 else ""
    order = f"{column(r, tables, r.choice(KINDS))} {r.choice(['ASC', 'DESC'])} NULLS FIRST"
    value = column(r, tables, "int")
    call = r.choice(
        ["row_number()", f"lag({value})", f"lead({value}, 2, 0)", "rank()", "dense_rank()"]
    )
    ties = "" if "rank" in call else "".join(f", {table}.id NULLS LAST" for table in tables)
    return f"{call} OVER ({partition}ORDER BY {order}{ties})"


def select(items, source):
    return f"{', '.join(f'{item} AS c{n}' for n, item in enumerate(items))} FROM {source}"


def random_query(r):
    """Gives the SQL and whether the order of its rows is settled."""
    source, tables = from_clause(r)
    kinds = r.choices(KINDS, k=r.randint(1, 3))
    items = [expression(r, tables, kind) for kind in kinds]
    shape = r.choice(["plain", "distinct", "group", "group", "total", "window", "union"])
    if shape == "group":
        keys = ", ".join(str(n + 1) for n in range(len(items)))
        items += [aggregate(r, tables) for _ in range(r.randint(1, 3))]
        source += f" GROUP BY {keys}" + r.choice(["", " HAVING count(*) > 1"])
    elif shape == "total":
        items, kinds = ["count(*)", aggregate(r, tables), aggregate(r, tables)], ["int"]
    elif shape == "window":
        items += [window(r, tables), window(r, tables)]
    sql = f"SELECT {'DISTINCT ' if shape == 'distinct' else ''}{select(items, source)}"
    if shape == "union":
        source, tables = from_clause(r)
        others = [expression(r, tables, kind) for kind in kinds]
        sql += f" UNION {r.choice(['', 'ALL '])}SELECT {select(others, source)}"
    if r.random() < 0.4:
        test = f"c0 {r.choice(['=', '<', '>='])} {literal(r, kinds[0])}"
        sql = (
            r.choice(
                ["WITH w AS ({}) SELECT * FROM w WHERE ", "SELECT * FROM ({}) w WHERE "]
            ).format(sql)
            + test
        )
    if r.random() < 0.7:
        return sql, False
    directions = ["ASC NULLS FIRST", "DESC NULLS LAST", "ASC NULLS LAST", "DESC NULLS FIRST"]
    order = ", ".join(f"{n + 1} {r.choice(directions)}" for n in range(len(items)))
    return f"{sql} ORDER BY {order} LIMIT {r.randint(0, 40)} OFFSET {r.choice([0, 3])}", True


def comparable(value):
    """One form for a value, whether a peer returned it or tblctl printed it as JSON."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items()}
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return float(f"{float(value):.11g}") + 0.0 if math.isfinite(value) else str(value)
    return value


def comparable_rows(rows, ordered=False):
    rows = [json.dumps([comparable(value) for value in row]) for row in rows]
    return rows if ordered else sorted(rows)
