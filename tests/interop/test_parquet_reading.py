"""Files that pyarrow, DuckDB and Polars write, and the forms of older writers."""

import datetime as dt
import struct
import uuid
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import parquet_craft as craft
from support.parquet_craft import OPTIONAL, REPEATED, REQUIRED, group, leaf, levels
from support.parquet_samples import FLAT, same_rows, sample_table
from support.peers import delta_arrow

SAMPLE = sample_table(1500, repetitive_rows=700)
INTEGERS = ["id", "tiny", "small", "narrow", "number", "long", "longest", "day", "moment"]


@pytest.fixture
def loaded(tblctl, table, tmp_path):
    """Appends a file that `write` makes, and gives the table as delta-rs reads it."""

    def load(write):
        write(tmp_path / "in.parquet")
        tblctl("append", table, "in.parquet")
        return delta_arrow(table)

    return load


def encoded(**columns):
    chosen = {name: encoding for encoding, names in columns.items() for name in names}
    return {"use_dictionary": False, "column_encoding": chosen}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    "options",
    [
        {"compression": "snappy", "write_page_checksum": True, "write_page_index": True},
        {"compression": "gzip", "dictionary_pagesize_limit": 600},
        {"compression": "brotli", "use_dictionary": False, "store_decimal_as_integer": True},
        {"compression": "lz4", "use_deprecated_int96_timestamps": True},
        {
            "compression": "zstd",
            **encoded(DELTA_BINARY_PACKED=INTEGERS, DELTA_LENGTH_BYTE_ARRAY=["text"], RLE=["flag"]),
        },
        {
            "compression": "none",
            **encoded(
                BYTE_STREAM_SPLIT=[*INTEGERS, "single", "real", "huge"],
                DELTA_BYTE_ARRAY=["text", "blob", "wide"],
            ),
        },
    ],
    ids=lambda options: options["compression"],
)
def test_reads_every_encoding_codec_and_page_version(loaded, options, version):
    layout = {"data_page_size": 500, "write_batch_size": 100, "row_group_size": 1000}
    got = loaded(
        lambda path: pq.write_table(SAMPLE, path, data_page_version=version, **layout, **options)
    )
    assert same_rows(got, SAMPLE)


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_reads_what_duckdb_writes(loaded, version):
    def write(path):
        connection = duckdb.connect().register("sample", SAMPLE)
        connection.execute(f"COPY sample TO '{path}' (PARQUET_VERSION {version})")

    assert same_rows(loaded(write), SAMPLE)


def test_reads_what_polars_writes(loaded):
    rows = SAMPLE.drop_columns("places")
    assert same_rows(loaded(pl.from_arrow(rows).write_parquet), rows)


def test_skips_pages_of_other_writers_without_losing_rows(tblctl, tmp_path):
    for name, indexed in [("indexed", True), ("bare", False)]:
        (tmp_path / name).mkdir()
        options = {"data_page_size": 200, "write_batch_size": 37, "write_page_index": indexed}
        pq.write_table(SAMPLE, tmp_path / name / "rows.parquet", **options)
        tblctl("convert", name)
        tblctl("export", name, f"{name}.parquet", "--where", "id IN (3, 640, 641, 1499)")
        got = pq.read_table(tmp_path / f"{name}.parquet")
        assert same_rows(got, SAMPLE.take([3, 640, 641, 1499]))


def test_widens_types_that_delta_lacks(loaded):
    identifier = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
    cases = {
        "u8": (pa.array([255], pa.uint8()), pa.int16(), 255),
        "u16": (pa.array([65535], pa.uint16()), pa.int32(), 65535),
        "u32": (pa.array([2**32 - 1], pa.uint32()), pa.int64(), 2**32 - 1),
        "u64": (pa.array([2**64 - 1], pa.uint64()), pa.decimal128(20, 0), Decimal(2**64 - 1)),
        "half": (pa.array([-1.5], pa.float32()).cast(pa.float16()), pa.float32(), -1.5),
        "uuid": (pa.array([identifier.bytes], pa.uuid()), None, str(identifier)),
        "ms": (pa.array([dt.time(9, 30)], pa.time32("ms")), None, "09:30:00"),
        "ns": (pa.array([1], pa.time64("ns")), None, "00:00:00.000000001"),
        "fixed": (pa.array([b"abc"], pa.binary(3)), None, b"abc"),
        "millis": (pa.array([-1], pa.timestamp("ms")), pa.timestamp("us"), None),
    }
    got = loaded(lambda path: pq.write_table(pa.table({k: v[0] for k, v in cases.items()}), path))
    for name, (source, kind, wanted) in cases.items():
        assert got[name].to_pylist() == ([wanted] if wanted else source.to_pylist())
        assert kind in (None, got[name].type)


def test_warns_only_when_nanoseconds_are_dropped(tblctl, table, tmp_path):
    for name, nanos in [("whole", 1000), ("fine", -1)]:
        rows = pa.table({"at": pa.array([nanos], pa.timestamp("ns", "UTC"))})
        pq.write_table(rows, tmp_path / f"{name}.parquet")
    assert "microsecond" not in tblctl("append", table, "whole.parquet").stderr
    assert "microsecond" in tblctl("append", table, "fine.parquet").stderr
    assert sorted(delta_arrow(table)["at"].cast(pa.int64()).to_pylist()) == [-1, 1]


def test_reads_int96_beyond_the_range_of_nanoseconds(loaded):
    times = [dt.datetime(1, 1, 1, tzinfo=dt.UTC), dt.datetime.max.replace(tzinfo=dt.UTC)]
    rows = pa.table({"at": pa.array(times, pa.timestamp("us", "UTC"))})
    got = loaded(lambda path: pq.write_table(rows, path, use_deprecated_int96_timestamps=True))
    assert got["at"].to_pylist() == times


@pytest.mark.parametrize(
    ("marks", "is_julian"),
    [
        ({"version": "2.4.8"}, True),
        ({"version": "4.0.0", "legacyDateTime": ""}, True),
        ({"version": "4.0.0"}, False),
    ],
)
def test_reads_sparks_julian_days_as_spark_does(loaded, marks, is_julian):
    # What Spark stores in LEGACY mode for each of these days.
    stored = {
        "0001-01-01": -719164,
        "1000-03-01": -354220,
        "1582-10-04": -141428,
        "1582-10-15": -141427,
    }
    days = pa.array(stored.values(), pa.int32()).cast(pa.date32())
    rows = pa.table({"day": days, "at": days.cast(pa.timestamp("us", "UTC"))})
    rows = rows.replace_schema_metadata({f"org.apache.spark.{k}": v for k, v in marks.items()})
    got = loaded(lambda path: pq.write_table(rows, path))
    wanted = pa.array(map(dt.date.fromisoformat, stored)) if is_julian else days
    assert got["day"].combine_chunks() == wanted
    assert got["at"].combine_chunks() == wanted.cast(pa.timestamp("us", "UTC"))


def test_reads_decimals_of_any_byte_length(loaded):
    column = leaf("d", REQUIRED, craft.BYTE_ARRAY, {6: craft.DECIMAL, 7: 2, 8: 20})
    stored = craft.byte_arrays(b"\xff", b"\x00\xff", b"\xff" * 19 + b"\xfe")
    content = craft.parquet_bytes([column], 3, [(3, craft.data_page(3, stored))])
    got = loaded(lambda path: path.write_bytes(content))
    assert got["d"].to_pylist() == [Decimal("-0.01"), Decimal("2.55"), Decimal("-0.02")]


def legacy(converted, *repeated):
    return group("c", OPTIONAL, *repeated, converted=converted)


PAIR = leaf("key"), leaf("value")
STRUCTS = [{"x": 1}, {"x": 2}]
LEGACY_FORMS = {
    "two-level list": (legacy(craft.LIST, leaf("item", REPEATED)), [1, 2]),
    "group named array": (legacy(craft.LIST, group("array", REPEATED, leaf("x"))), STRUCTS),
    "group named tuple": (legacy(craft.LIST, group("c_tuple", REPEATED, leaf("x"))), STRUCTS),
    "unusual names": (legacy(craft.LIST, group("bag", REPEATED, leaf("x"))), [1, 2]),
    "group of two": (
        legacy(craft.LIST, group("item", REPEATED, *PAIR)),
        [{"key": 1, "value": 1}, {"key": 2, "value": 2}],
    ),
    "outer MAP_KEY_VALUE": (
        legacy(craft.MAP_KEY_VALUE, group("map", REPEATED, *PAIR)),
        [(1, 1), (2, 2)],
    ),
    "inner MAP_KEY_VALUE": (
        legacy(craft.MAP, group("map", REPEATED, *PAIR, converted=craft.MAP_KEY_VALUE)),
        [(1, 1), (2, 2)],
    ),
    "map without values": (legacy(craft.MAP, group("map", REPEATED, leaf("key"))), [1, 2]),
}


@pytest.mark.parametrize("form", LEGACY_FORMS)
def test_reads_legacy_lists_and_maps_whose_rows_span_pages(loaded, form):
    column, first_row = LEGACY_FORMS[form]
    pages = craft.data_page(1, levels(0) + levels(2) + craft.ints(1))
    pages += craft.data_page(3, levels(1, 0, 0) + levels(2, 1, 0) + craft.ints(2))
    content = craft.parquet_bytes([column], 3, [(4, pages)] * 2)
    assert pq.read_table(pa.BufferReader(content))["c"].to_pylist() == [first_row, [], None]
    assert loaded(lambda path: path.write_bytes(content))["c"].to_pylist() == [first_row, [], None]


def test_reads_a_two_level_list_of_lists(loaded):
    inner = group("array", REPEATED, leaf("array", REPEATED), converted=craft.LIST)
    page = craft.data_page(3, levels(0, 2, 1) + levels(3, 3, 2) + craft.ints(1, 2))
    content = craft.parquet_bytes([legacy(craft.LIST, inner)], 1, [(3, page)])
    assert loaded(lambda path: path.write_bytes(content))["c"].to_pylist() == [[[1, 2], []]]


def test_reads_hadoops_lz4_frames(loaded):
    def frame(plain):
        block = pa.compress(plain, "lz4_raw", asbytes=True)
        return struct.pack(">II", len(plain), len(block)) + block

    page = craft.data_page(3, frame(craft.ints(1, 2)) + frame(craft.ints(3)), claimed_size=12)
    content = craft.parquet_bytes([leaf("n")], 3, [(3, page)], codec=5)
    assert loaded(lambda path: path.write_bytes(content))["n"].to_pylist() == [1, 2, 3]


def test_checks_the_page_crcs_of_other_writers(tblctl, table, tmp_path):
    path = tmp_path / "in.parquet"
    rows = sample_table(200, {"long": FLAT["long"]})
    pq.write_table(rows, path, compression="none", use_dictionary=False, write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[500] ^= 1
    path.write_bytes(content)
    message = tblctl.fails(5, "append", table, path)
    assert "in.parquet" in message
    assert "checksum" in message
