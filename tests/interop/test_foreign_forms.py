"""Forms that the protocol allows other writers, and that tblctl itself never writes."""

import json
import random
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import parquet_craft as craft
from support.delta_log import actions, commit, files_under, log_file
from support.peers import delta_rows, delta_write

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
VECTORS = {
    "minReaderVersion": 3,
    "minWriterVersion": 7,
    "readerFeatures": ["deletionVectors"],
    "writerFeatures": ["deletionVectors"],
}


def column(name, kind, metadata=None):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata or {}}


def create(table, columns, adds, protocol=None, partitions=(), properties=None):
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": columns}),
        "partitionColumns": list(partitions),
        "configuration": properties or {},
    }
    protocol = protocol or {"minReaderVersion": 1, "minWriterVersion": 2}
    commit(table, 0, {"protocol": protocol}, {"metaData": metadata}, *({"add": a} for a in adds))


def data_file(table, name, rows, **more):
    """Writes an Arrow table or ready bytes, and gives the add action."""
    table.mkdir(exist_ok=True)
    if isinstance(rows, bytes):
        (table / name).write_bytes(rows)
    else:
        pq.write_table(rows, table / name)
    size = (table / name).stat().st_size
    known = {"partitionValues": {}, "modificationTime": 1, "dataChange": True}
    return {"path": name, "size": size, **known, **more}


def ids(tblctl, table, *options):
    return [row["id"] for row in tblctl.scan(table, "--order-by", "id", *options)]


def z85(data):
    data += b"\0" * (-len(data) % 4)
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(Z85[word // 85**place % 85] for word in words for place in range(4, -1, -1))


def deletion_vector(table, kind, positions):
    count = len(positions)
    bitmap = struct.pack(
        f"<IQIIIHHI{count}H", 1681511377, 1, 0, 12346, 1, 0, count - 1, 16, *positions
    )
    described = {"storageType": kind, "sizeInBytes": len(bitmap), "cardinality": count}
    if kind == "i":
        return {**described, "pathOrInlineDv": z85(bitmap)}
    name = uuid.uuid4()
    path = table / "ab" / f"deletion_vector_{name}.bin"
    path.parent.mkdir(parents=True)
    framed = struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    path.write_bytes(b"\x01" + framed)
    where = path.as_uri() if kind == "p" else "ab" + z85(name.bytes)
    return {**described, "pathOrInlineDv": where, "offset": 1}


@pytest.mark.parametrize("kind", "uip")
def test_each_kind_of_deletion_vector_with_wide_bounds(tblctl, table_folder, kind):
    table = table_folder
    wide = {"minValues": {"id": 0}, "maxValues": {"id": 4}, "nullCount": {"id": 1}}
    added = data_file(
        table,
        "a.parquet",
        pa.table({"id": [0, 1, 2, 3, 4, None]}),
        stats=json.dumps({"numRecords": 6, "tightBounds": False, **wide}),
        deletionVector=deletion_vector(table, kind, [0, 4, 5]),
    )
    create(table, [column("id", "long")], [added], VECTORS)
    tblctl("vacuum", table, "--retain", 0, "--force")
    assert ids(tblctl, table) == [row["id"] for row in delta_rows(table)] == [1, 2, 3]
    assert tblctl.scan(table, "--limit", 2) == [{"id": 1}, {"id": 2}]
    assert [tblctl.count(table, "--where", f"id IS {no} NULL") for no in ("", "NOT")] == [0, 3]
    query = "SELECT min(id) low, max(id) high, count(id) n FROM t"
    assert tblctl.rows("sql", query, "--table", f"t={table}") == [{"low": 1, "high": 3, "n": 3}]
    assert tblctl.json("delete", table, "--where", "id >= 0")["deleted"] == 3
    assert actions(table, 1, "remove")[0]["deletionVector"] == added["deletionVector"]


def test_the_order_of_a_commits_lines_means_nothing(tblctl, table_folder):
    table = table_folder
    delta_write(table, [{"id": n} for n in range(100)])
    tblctl("alter", table, "--property", "delta.enableDeletionVectors=true")
    for key in (1, 2):
        tblctl("update", table, "--set", "id = -id", "--where", f"id = {key}")
    expected = ids(tblctl, table)
    dice = random.Random(1)
    for _ in range(4):
        for version in range(4):
            lines = map(json.loads, log_file(table, version).read_text().splitlines())
            unsealed = [line for line in lines if "commitInfo" not in line]
            commit(table, version, *dice.sample(unsealed, len(unsealed)))
        assert ids(tblctl, table) == expected == [-2, -1, 0, *range(3, 100)]


@pytest.mark.parametrize(
    ("kind", "spellings", "condition"),
    [
        ("integer", ["9", "10"], "p > 9"),
        ("decimal(5,2)", ["9.50", "1.0E+1"], "p = 10"),
        ("timestamp", ["2024-03-01T09:30:00.000001Z", "2024-03-01 10:00:00"], "minute(p) = 0"),
        ("string", [" ", "%20"], "p = '%20'"),
        ("binary", ["a", "a\0b"], "length(p) = 3"),
    ],
)
def test_partition_values_are_typed_and_empty_ones_are_null(
    tblctl, table_folder, kind, spellings, condition
):
    adds = [
        data_file(table_folder, f"{n}.parquet", pa.table({"id": [n]}), partitionValues={"p": text})
        for n, text in enumerate([*spellings, "", None])
    ]
    create(table_folder, [column("id", "long"), column("p", kind)], adds, partitions=["p"])
    assert ids(tblctl, table_folder, "--where", condition) == [1]
    assert ids(tblctl, table_folder, "--where", "p IS NULL") == [2, 3]


@pytest.mark.parametrize(
    ("mode", "versions", "expected"), [("id", (2, 5), 1), ("name", (2, 5), 2), ("name", (1, 2), 3)]
)
def test_a_mapped_column_is_found_as_its_mode_and_protocol_say(
    tblctl, table_folder, mode, versions, expected
):
    fields = [
        pa.field(name, pa.int64(), metadata={"PARQUET:field_id": str(number)})
        for number, name in enumerate(["other", "physical", "id"], 1)
    ]
    added = data_file(table_folder, "a.parquet", pa.table([[1], [2], [3]], pa.schema(fields)))
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "physical"}
    protocol = {"minReaderVersion": versions[0], "minWriterVersion": versions[1]}
    properties = {"delta.columnMapping.mode": mode}
    create(table_folder, [column("id", "long", mapping)], [added], protocol, (), properties)
    assert ids(tblctl, table_folder) == [expected]


def test_a_renamed_partition_column_keeps_its_values(tblctl, table_folder):
    mapped = ["--partition-by", "p", "--property", "delta.columnMapping.mode=name"]
    tblctl("append", table_folder, "-", *mapped, stdin="id,p\n1,a\n2,b\n")
    tblctl("alter", table_folder, "--rename-column", "p=q")
    tblctl("append", table_folder, "-", stdin="id,q\n3,b\n")
    assert ids(tblctl, table_folder, "--where", "q = 'b'") == [2, 3]
    assert sorted(row["q"] for row in delta_rows(table_folder)) == ["a", "b", "b"]


def test_old_footer_bounds_in_signed_order_hide_no_row(tblctl, table_folder):
    text = craft.leaf("id", craft.REQUIRED, craft.BYTE_ARRAY, {6: craft.UTF8})
    pages = craft.data_page(3, craft.byte_arrays("é".encode(), b"a", b"z"))
    signed = {12: {1: b"z", 2: "é".encode()}}
    stored = craft.parquet_bytes([text], 3, [(3, pages)], more=signed)
    create(table_folder, [column("id", "string")], [data_file(table_folder, "a.parquet", stored)])
    for key in "aéz":
        assert ids(tblctl, table_folder, "--where", f"id = '{key}'") == [key]


def test_vacuum_matches_encoded_paths_with_their_files(tblctl, table_folder):
    rows = "".join(f"{n},{text}\n" for n, text in enumerate(["a b", "%20", "a+b", "é:"] * 2))
    tblctl("append", table_folder, "-", "--partition-by", "`_p q`", stdin="id,_p q\n" + rows)
    tblctl("update", table_folder, "--set", "id = -id", "--where", "id > 3")
    tblctl("vacuum", table_folder, "--retain", 0, "--force")
    assert ids(tblctl, table_folder) == [-7, -6, -5, -4, 0, 1, 2, 3]
    assert sum(name.endswith(".parquet") for name in files_under(table_folder)) == 4
