"""The stored row hash, against a second implementation of its definition in spec/format.md."""

import datetime as dt
import math
import random
import struct
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_64_intdigest as h


def word(number, size=8):
    return (number % 2 ** (8 * size)).to_bytes(size, "little")


def exact(number, seed):
    scale = next(s for s in range(39) if (Fraction(number) * 10**s).denominator == 1)
    n = int(Fraction(number) * 10**scale)
    return h(word(n, 8 if -(2**63) <= n < 2**63 else 16), seed(scale))


def real(number, seed):
    if number.is_integer() and -(2**63) <= number < 2**63:
        return exact(number, seed)
    return h(word(0x7FF8 << 48) if math.isnan(number) else struct.pack("<d", number), seed(65))


def nested(value, seed):
    if pa.types.is_struct(value.type):
        tag, parts = 68, [cell(item, h(name.encode(), seed(68))) for name, item in value.items()]
    elif pa.types.is_map(value.type):
        pairs = [(cell(e["key"], seed(70)), cell(e["value"], seed(71))) for e in value.values]
        tag, parts = 70, [h(word(a) + word(b), seed(70)) for a, b in pairs]
    else:
        cells = [cell(item, seed(69)) for item in value.values]
        tag, parts = 69, [h(word(item) + word(i), seed(69)) for i, item in enumerate(cells)]
    return h(word(sum(parts)), seed(tag))


def cell(value, identity):
    def seed(tag):
        return h(bytes([tag]), identity)

    if not value.is_valid:
        return 0
    if pa.types.is_nested(value.type):
        return nested(value, seed)
    if pa.types.is_temporal(value.type):
        return h(word(value.value * (86400 * 10**6 if value.type == pa.date32() else 1)), seed(66))
    plain = value.as_py()
    if isinstance(plain, bool):
        return h(word(plain), seed(64))
    if isinstance(plain, str | bytes):
        return h(value.as_buffer().to_pybytes(), seed(67))
    return real(plain, seed) if isinstance(plain, float) else exact(plain, seed)


def defined_hashes(rows):
    tracked = [name for name in rows.column_names if name != "id"]
    sums = [sum(cell(rows[c][i], h(c.encode(), 0)) for c in tracked) for i in range(len(rows))]
    return [struct.unpack("<q", word(total))[0] for total in sums]


def stored_hashes(tblctl, table, rows):
    pq.write_table(rows, tblctl.folder / "rows.parquet")
    tblctl("merge", table, "rows.parquet", "--key", "id", "--scd2")
    found = tblctl.scan(table, "--columns", "row_hash", "--order-by", "id")
    return [row["row_hash"] for row in found]


def test_every_type_hashes_as_defined(tblctl):
    rng = random.Random(1)
    point = pa.struct({"x": pa.decimal128(9, 3), "names": pa.list_(pa.string())})
    moment = dt.datetime(1969, 7, 20, 20, 17, 40, 5, dt.UTC)
    choices = {
        pa.bool_(): [True, False],
        pa.int8(): [-128, 0, 7],
        pa.int16(): [-300, 0],
        pa.int32(): [-(2**31), 1],
        pa.int64(): [-(2**63), 2**63 - 1, 0],
        pa.float32(): [0.1, -0.0, 3.0, math.nan],
        pa.float64(): [0.1, 2.0**63, -(2.0**63), math.inf, -math.nan],
        pa.decimal128(38, 10): [Decimal(text) for text in ["0", "-1.5", "100", "1e27", "1e9"]],
        pa.date32(): [dt.date(1, 1, 1), dt.date(2024, 3, 1)],
        pa.timestamp("us", "UTC"): [moment],
        pa.string(): ["", "a", "é" * 3, "x" * 16, "y" * 100, "z" * 200, "long" * 300],
        pa.binary(): [b"", b"\0\xff"],
        point: [{"x": Decimal("1.50"), "names": ["a", None]}, {"x": None, "names": None}],
        pa.list_(pa.float64()): [[], [None], [1.0, 2.5], [2.5, 1.0]],
        pa.map_(pa.string(), pa.date32()): [[], [("a", None), ("b", dt.date(2000, 1, 1))]],
    }
    columns = {
        f"Größe{i}": pa.array([rng.choice([None, *values]) for _ in range(200)], kind)
        for i, (kind, values) in enumerate(choices.items())
    }
    rows = pa.table({"id": range(200), **columns})
    assert stored_hashes(tblctl, "table", rows) == defined_hashes(rows)


def test_order_widening_and_null_columns_change_nothing(tblctl):
    narrow = pa.table(
        {
            "id": [1, 2, 3],
            "a": pa.array([1, -20, None], pa.int8()),
            "b": pa.array([1, 0, 2**31 - 1], pa.int32()),
            "c": pa.array([100, -1, 2**63 - 1]),
            "d": pa.array([0.1, 2, math.nan], pa.float32()),
            "e": pa.array([Decimal("1.50"), Decimal(0), Decimal(-300)], pa.decimal128(5, 2)),
            "f": [dt.date(2024, 3, 1), dt.date(1900, 1, 1), None],
        }
    )
    wider = [pa.int64(), pa.float64(), pa.decimal128(38, 9), pa.float64(), pa.decimal128(38, 30)]
    kinds = [pa.int64(), *wider, pa.timestamp("us")]
    wide = narrow.cast(pa.schema(zip(narrow.column_names, kinds, strict=True)))
    wide = wide.select(wide.column_names[::-1]).append_column("new", pa.nulls(3, pa.string()))
    assert stored_hashes(tblctl, "narrow", narrow) == stored_hashes(tblctl, "wide", wide)


def test_rearranged_values_do_not_cancel(tblctl):
    texts, numbers = [None, "", "1", "12", "23", "3"], [None, 0, 1, 2, 3]
    rows = [
        {"a": a, "b": b, "x": x, "y": y}
        for a in texts
        for b in texts
        for x in numbers
        for y in numbers
    ]
    numbered = pa.Table.from_pylist(rows).append_column("id", [range(len(rows))])
    assert len(set(stored_hashes(tblctl, "table", numbered))) == len(rows)
