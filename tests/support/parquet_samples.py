"""Seeded Arrow tables with every type, shaped so that a writer uses all its encodings."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa

EPOCH = dt.datetime(1970, 1, 1)
POINT = pa.struct([("x", pa.float64()), ("tags", pa.list_(pa.string()))])


def text(n):
    return "" if n % 11 == 0 else f"{'é€😀' * (n % 3)}{n:0{n % 90}d}"


def items(n, make):
    """NULL elements and empty lists included."""
    return [None if (n + i) % 5 == 0 else make(n + i) for i in range(n % 4)]


def point(n):
    return {"x": None if n % 3 == 0 else n / 8, "tags": None if n % 7 == 0 else items(n, text)}


def signed(n, bits):
    return n % 2**bits - 2 ** (bits - 1)


FLAT = {
    "flag": (pa.bool_(), lambda n: n % 3 == 0),
    "tiny": (pa.int8(), lambda n: signed(n, 8)),
    "small": (pa.int16(), lambda n: signed(n, 16)),
    "narrow": (pa.int32(), lambda n: signed(n, 29)),
    "number": (pa.int32(), lambda n: signed(n, 32)),
    "long": (pa.int64(), lambda n: signed(n, 54)),
    "longest": (pa.int64(), lambda n: signed(n, 64)),
    "single": (pa.float32(), lambda n: signed(n, 20) / 4),
    "real": (pa.float64(), lambda n: signed(n, 50) / 3),
    "price": (pa.decimal128(9, 2), lambda n: Decimal(signed(n, 28)).scaleb(-2)),
    "total": (pa.decimal128(18, 4), lambda n: Decimal(signed(n, 50)).scaleb(-4)),
    "wide": (pa.decimal128(19, 0), lambda n: Decimal(signed(n, 64))),
    "huge": (pa.decimal128(38, 10), lambda n: Decimal(f"{signed(n * n, 126)}E-10")),
    "day": (pa.date32(), lambda n: EPOCH.date() + dt.timedelta(signed(n, 16))),
    "moment": (pa.timestamp("us", "UTC"), lambda n: signed(n, 52)),
    "text": (pa.string(), text),
    "blob": (pa.binary(), lambda n: n.to_bytes(8, "little") * (n % 3)),
}
NESTED = {
    "point": (POINT, point),
    "grid": (
        pa.list_(pa.list_(pa.int64())),
        lambda n: items(n, lambda m: items(m, lambda k: k // 4)),
    ),
    "places": (
        pa.map_(pa.string(), POINT),
        lambda n: [(f"k{i}", item) for i, item in enumerate(items(n, point))],
    ),
}


def sample_table(rows, columns=None, repetitive_rows=0, seed=1):
    """Ascending `id`s. The first `repetitive_rows` have few distinct values and the rest many."""
    chance = random.Random(seed)
    few = [chance.getrandbits(64) for _ in range(12)]
    arrays = {"id": pa.array(range(rows), pa.int64())}
    for name, (kind, make) in (columns or FLAT | NESTED).items():
        numbers = [
            chance.choice(few) if row < repetitive_rows else chance.getrandbits(64)
            for row in range(rows)
        ]
        arrays[name] = pa.array([make(n) if chance.random() < 0.8 else None for n in numbers], kind)
    return pa.table(arrays)


def same_rows(got, wanted):
    """Whether another engine's reading equals `wanted`, whatever Arrow types it chose."""
    return got.select(wanted.column_names).cast(wanted.schema).sort_by("id").equals(wanted)
