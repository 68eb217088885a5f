"""Every Arrow layout that pyarrow makes goes in, and comes out as its Delta type."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

import tblctl as tbl

TEXTS = ["skipped", "", None, "é", "longer than twelve bytes"]
LISTS = [[9], [], None, [1, None], [3]]
NUMBERS = [9, 0, None, 1, 100]
CENTS = [Decimal(9), Decimal("-0.01"), None, Decimal(0), Decimal("999.99")]
MOMENTS = [0, -1000, None, 86400000, 1700000000000]
MAPS = [[("z", 9)], [], None, [("a", None)], [("a", 1), ("b", 2)]]
POINTS = [{"x": 9, "y": "z"}, None, {"x": None, "y": None}, {"x": 1, "y": "a"}, None]
POINT = pa.struct({"x": pa.int32(), "y": pa.string()})
# The values, their type on the way in, and on the way out.
CASES = [
    ([True, False, None, True, True], pa.bool_(), pa.bool_()),
    ([9, -128, None, 0, 127], pa.int8(), pa.int8()),
    ([9, 255, None, 0, 1], pa.uint8(), pa.int16()),
    ([9, 2**16 - 1, None, 0, 1], pa.uint16(), pa.int32()),
    ([9, 2**32 - 1, None, 0, 1], pa.uint32(), pa.int64()),
    ([9, 2**64 - 1, None, 0, 1], pa.uint64(), pa.decimal128(20, 0)),
    ([9.0, -65504.0, None, 2.0**-24, float("inf")], pa.float16(), pa.float32()),
    ([9.0, -0.5, None, 0.0, 2.0**100], pa.float32(), pa.float32()),
    *((CENTS, kind(5, 2), pa.decimal128(5, 2)) for kind in [pa.decimal32, pa.decimal256]),
    *((TEXTS, kind, pa.string()) for kind in [pa.string(), pa.large_string(), pa.string_view()]),
    (TEXTS, pa.dictionary(pa.int8(), pa.string()), pa.string()),
    (NUMBERS, pa.dictionary(pa.uint16(), pa.int64()), pa.int64()),
    ([b"zz", b"\0\xff", None, b"ab", b"cd"], pa.binary(2), pa.binary()),
    ([dt.date(1, 1, 1), dt.date(1969, 1, 1), None, dt.date.max], pa.date64(), pa.date32()),
    *((LISTS, kind(pa.int8()), pa.list_(pa.int8())) for kind in [pa.large_list, pa.list_view]),
    ([[9, 9], None, [1, None], [3, 4]], pa.list_(pa.int8(), 2), pa.list_(pa.int8())),
    (MAPS, pa.map_(pa.string(), pa.uint8()), pa.map_(pa.string(), pa.int16())),
    (POINTS, POINT, POINT),
]


def stored(table, array):
    """Loads all but the first value, so that the array has an offset."""
    tbl.append(table, pa.table({"v": array}).slice(1))
    column = pa.table(tbl.scan(table))["v"].combine_chunks()
    column.validate(full=True)
    return column


@pytest.mark.parametrize(("values", "given", "kept"), CASES, ids=[str(case[1]) for case in CASES])
def test_a_layout_keeps_its_values(table, values, given, kept):
    assert stored(table, pa.array(values, given)) == pa.array(values[1:], kept)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_timestamps_become_microseconds(table, unit, zone):
    times = pa.array(MOMENTS, pa.timestamp("ms", zone)).cast(pa.timestamp(unit, zone))
    assert stored(table, times) == times[1:].cast(pa.timestamp("us", zone and "UTC"))


def test_times_of_day_and_uuids_become_text(tmp_path):
    times = pa.array([0, 34200 * 10**9, 1000, 1], pa.time64("ns"))
    wanted = ["09:30:00", "00:00:00.000001", "00:00:00.000000001"]
    assert stored(tmp_path / "times", times).to_pylist() == wanted
    identifier = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
    identifiers = pa.array([None, identifier.bytes], pa.uuid())
    assert stored(tmp_path / "uuids", identifiers).to_pylist() == [str(identifier)]


def test_what_delta_cannot_hold_is_refused_by_column(table):
    with pytest.raises(tbl.TableError, match="'v'.*tDs"):
        stored(table, pa.array([1, 2], pa.duration("s")))
    with pytest.raises(tbl.DataError, match="'v'.*out of range"):
        stored(table, pa.array([1, 2**62], pa.timestamp("s")))
    with pytest.raises(tbl.DataError, match="'v'.*UTF-8"):
        stored(table, pa.array([b"", b"\xff"]).view(pa.string()))
