"""Builds Parquet files byte by byte, for forms that today's writers no longer produce.

A Thrift struct is a dict from field ID to value; IDs and numbers are those of parquet.thrift.
"""

import struct

INT32, INT64, INT96, BYTE_ARRAY, FIXED = 1, 2, 3, 6, 7
REQUIRED, OPTIONAL, REPEATED = 0, 1, 2
UTF8, MAP, MAP_KEY_VALUE, LIST, DECIMAL, INTERVAL = 0, 1, 2, 3, 5, 21


class I64(int):
    """An integer that is written as i64 instead of i32."""


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def zigzag(number):
    return varint(number << 1 ^ number >> 63)


def thrift_type(item):
    return {I64: 6, int: 5, bytes: 8, list: 9, dict: 12}[type(item)]


def thrift(item):
    if isinstance(item, int):
        return zigzag(item)
    if isinstance(item, bytes):
        return varint(len(item)) + item
    if isinstance(item, list):
        header = bytes([0xF0 | (thrift_type(item[0]) if item else 12)]) + varint(len(item))
        return header + b"".join(map(thrift, item))
    fields = (bytes([thrift_type(v)]) + zigzag(k) + thrift(v) for k, v in sorted(item.items()))
    return b"".join(fields) + b"\0"


def leaf(name, repetition=REQUIRED, physical=INT32, more=None):
    """Schema elements, as a list. `more` holds further fields of the SchemaElement."""
    return [{1: physical, 3: repetition, 4: name.encode(), **(more or {})}]


def group(name, repetition, *children, converted=None):
    element = {3: repetition, 4: name.encode(), 5: len(children)}
    if converted is not None:
        element[6] = converted
    return [element, *(e for child in children for e in child)]


def level_runs(runs):
    """Version 1 levels from (level, how often) pairs."""
    body = b"".join(varint(count << 1) + bytes([level]) for level, count in runs)
    return struct.pack("<I", len(body)) + body


def levels(*sequence):
    return level_runs((level, 1) for level in sequence)


def ints(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def byte_arrays(*items):
    return b"".join(struct.pack("<I", len(item)) + item for item in items)


def data_page(count, body, encoding=0, claimed_size=None):
    details = {1: count, 2: encoding, 3: 3, 4: 3}
    return thrift({1: 0, 2: claimed_size or len(body), 3: len(body), 5: details}) + body


def dictionary_page(count, body):
    return thrift({1: 2, 2: len(body), 3: len(body), 7: {1: count, 2: 0}}) + body


def with_footer(body, footer):
    return body + footer + struct.pack("<I", len(footer)) + b"PAR1"


def parquet_bytes(columns, rows, chunks, codec=0, more=None):
    """One row group. `chunks` has a (number of values, pages) pair for each leaf, and `more`
    further fields of their ColumnMetaData."""
    schema = group("schema", REQUIRED, *columns)
    body, described = b"PAR1", []
    for element, (count, pages) in zip((e for e in schema if 1 in e), chunks, strict=False):
        size, offset = I64(len(pages)), I64(len(body))
        metadata = {1: element[1], 2: [0, 3], 3: [element[4]], 4: codec, 5: I64(count)}
        described.append({2: I64(0), 3: {**metadata, 6: size, 7: size, 9: offset, **(more or {})}})
        body += pages
    groups = [{1: described, 2: I64(len(body)), 3: I64(rows)}] if chunks else []
    return with_footer(body, thrift({1: 1, 2: schema, 3: I64(rows), 4: groups}))
