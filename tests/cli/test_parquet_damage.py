"""Damaged Parquet files, and files past the limits. tests/unit flips every single bit."""

import resource
import subprocess

import pytest

from support import parquet_craft as craft
from support.cli import BINARY, environment
from support.parquet_craft import OPTIONAL, REPEATED, REQUIRED, data_page, group, leaf

MEMORY_CAP_MB = 600


def test_a_flipped_bit_gives_the_right_rows_or_names_the_file(tblctl, table_folder, write_file):
    text = "id,name\n" + "".join(f"{n},name {n % 7}\n" for n in range(200))
    tblctl("merge", table_folder, write_file("in.csv", text), "--key", "id")
    wanted = tblctl("scan", table_folder, "--format", "csv").raw
    (path,) = table_folder.glob("*.parquet")
    sound = path.read_bytes()
    for at in [*range(0, len(sound), len(sound) // 12), len(sound) - 8, len(sound) - 1]:
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
        scan = tblctl("scan", table_folder, "--format", "csv", code=None)
        assert (scan.code, scan.raw) == (0, wanted) or (scan.code == 5 and path.name in scan.stderr)
        verify = tblctl("verify", table_folder, code=None)
        assert verify.code != 0
        assert path.name in verify.stdout + verify.stderr


def test_a_sound_file_in_anothers_place_is_refused(tblctl, table_folder, write_file):
    for row in "12":
        tblctl("append", table_folder, write_file("in.csv", f"id\n{row}\n"))
    first, second = table_folder.glob("*.parquet")
    first.write_bytes(second.read_bytes())
    assert first.name in tblctl.fails(5, "scan", table_folder)


def one_column(column, rows, pages, codec=0, values=None):
    return craft.parquet_bytes([column], rows, [(values or rows, pages)], codec)


def deeply_nested(depth):
    column = leaf("x")
    for _ in range(depth):
        column = group("x", REQUIRED, column)
    return one_column(column, 1, data_page(1, craft.ints(7)))


def endless_list():
    count = 2**31 - 1
    body = craft.level_runs([(0, 1), (1, count - 1)]) + craft.level_runs([(1, count)])
    column = group("c", REPEATED, leaf("x", OPTIONAL, 0))
    return one_column(column, 1, data_page(count, body), values=count)


def padded_header(size):
    header = {1: 0, 2: 4, 3: 4, 5: {1: 1, 2: 0, 3: 3, 4: 3, 5: {5: b"x" * size}}}
    return one_column(leaf("n"), 1, craft.thrift(header) + craft.ints(7))


TEXT = leaf("s", REQUIRED, craft.BYTE_ARRAY, {6: craft.UTF8})
INDEX_ONE = data_page(1, b"\x01\x02\x01", encoding=8)
REFUSALS = {
    "32768": lambda: craft.parquet_bytes([leaf(f"c{n}") for n in range(32769)], 0, []),
    "64 levels": lambda: deeply_nested(64),
    "1 GiB": lambda: one_column(
        leaf("n"), 1, data_page(1, b"x" * 99999, claimed_size=2**31 - 1), 6
    ),
    "cannot hold": lambda: one_column(leaf("n"), 1, data_page(1, b"x" * 9, claimed_size=2**30), 1),
    "elements": endless_list,
    "names together": lambda: craft.parquet_bytes(
        [group("g" * 2**20, REQUIRED, *(leaf(f"c{n}") for n in range(17)))], 0, []
    ),
    "page header is malformed, or over the limit of 16 MiB": lambda: padded_header(2**24),
    "2147483647": lambda: one_column(leaf("n"), 2**40, data_page(1, craft.ints(7))),
    "does not fit": lambda: b"PAR1" + b"\0" * 99 + b"\xff\xff\xff\xffPAR1",
    "footer is malformed": lambda: craft.with_footer(b"PAR1", b"\x29\xfc\xff\xff\xff\xff\x07\0"),
    "cut off": lambda: one_column(TEXT, 1, data_page(1, b"\xff\xff\xff\x7fabc")),
    "values of a page": lambda: one_column(
        TEXT, 1, craft.dictionary_page(2**31 - 1, b"") + INDEX_ONE
    ),
    "dictionary lacks": lambda: one_column(
        leaf("n"), 1, craft.dictionary_page(1, craft.ints(7)) + INDEX_ONE
    ),
    "fewer rows": lambda: one_column(leaf("n"), 2**31 - 1, data_page(1, craft.ints(7))),
    "UTF-8": lambda: one_column(TEXT, 2, data_page(2, craft.byte_arrays(b"\xc3", b"\xa9"))),
    "INTERVAL": lambda: one_column(
        leaf("n", REQUIRED, craft.FIXED, {2: 12, 6: craft.INTERVAL}), 1, data_page(1, b"\0" * 12)
    ),
    "LZO": lambda: one_column(leaf("n"), 1, data_page(1, craft.ints(7)), 3),
    "encrypted": lambda: b"PARE" + b"\0" * 99 + b"PARE",
}


def run_capped(*arguments):
    """Under caps on memory and CPU time. AddressSanitizer has to enforce the first itself."""
    is_sanitized = b"__asan_init" in BINARY.read_bytes()
    variables = environment()
    variables["ASAN_OPTIONS"] += (
        f":hard_rss_limit_mb={MEMORY_CAP_MB}:max_allocation_size_mb={MEMORY_CAP_MB}"
    )

    def set_caps():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_MB << 20,) * 2)

    command = [BINARY, *arguments, "--threads", "2"]
    return subprocess.run(
        command, env=variables, preexec_fn=set_caps, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("words", REFUSALS)
def test_bad_and_outsized_files_are_refused_within_caps(table_folder, write_file, words):
    done = run_capped("append", table_folder, write_file("bad.parquet", REFUSALS[words]()))
    assert done.returncode == 5, done.stderr
    assert words in done.stderr
    assert "bad.parquet" in done.stderr
    assert not list(table_folder.rglob("*.*"))


def test_an_outsized_footer_is_refused_unread(table_folder, tmp_path):
    size = 2**28 + 1
    with (tmp_path / "bad.parquet").open("wb") as sparse:
        sparse.write(b"PAR1")
        sparse.seek(4 + size)
        sparse.write(size.to_bytes(4, "little") + b"PAR1")
    done = run_capped("append", table_folder, tmp_path / "bad.parquet")
    assert done.returncode == 5 and "limit of 256 MiB" in done.stderr


def test_files_at_the_limits_are_read(tblctl, table, write_file):
    tblctl("append", table, write_file("deep.parquet", deeply_nested(63)))
    assert tblctl("scan", table, "--format", "jsonl").stdout.count("{") == 64
    long_header = write_file("header.parquet", padded_header(2**24 - 100))
    assert tblctl.rows("sql", "SELECT n FROM f", "--table", f"f={long_header}") == [{"n": 7}]
