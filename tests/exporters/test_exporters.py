"""Files that psql, the MariaDB client and LibreOffice really write. The servers are private to the
tests, and listen only on a socket in their own folder."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from support.real_exports import AWKWARD_ROW, ROWS, check_export, script

# Neither server runs as root.
SERVER_USER = "nobody" if os.geteuid() == 0 else getpass.getuser()
AS_SERVER = {"user": SERVER_USER} if os.geteuid() == 0 else {}


def output_of(command, **options):
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


@contextmanager
def server_folder():
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, SERVER_USER)
        yield folder


@contextmanager
def serving(command, probe, folder):
    server = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, **AS_SERVER)
    try:
        while subprocess.run(probe, capture_output=True, check=False).returncode:
            assert server.poll() is None, f"{command[0]} did not start"
            time.sleep(0.2)
        yield
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="module")
def psql():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with server_folder() as folder:
        setup = [programs / "initdb", "-N", "-Utest", "-EUTF8", "--no-locale", f"{folder}/data"]
        output_of(setup, cwd=folder, **AS_SERVER)
        client = [programs / "psql", "-Xq", f"-h{folder}", "-Utest", "-dpostgres"]
        server = [programs / "postgres", f"-D{folder}/data", f"-k{folder}", "-h", ""]
        with serving(server, [*client, "-cSELECT 1"], folder):
            yield client


@pytest.fixture(scope="module")
def mariadb():
    with server_folder() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data"]
        output_of(["mariadb-install-db", *common], cwd=folder, **AS_SERVER)
        socket = f"--socket={folder}/socket"
        client = ["mariadb", "--no-defaults", socket, "--default-character-set=utf8mb4", "test"]
        options = ["--skip-networking", "--skip-grant-tables", "--character-set-server=utf8mb4"]
        with serving(
            ["/usr/sbin/mariadbd", *common, socket, *options], [*client, "-eDO 1"], folder
        ):
            yield client


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        (["-cTABLE t"], [*ROWS, AWKWARD_ROW]),
        (["-Pborder=2", "-Plinestyle=unicode", "-cTABLE t"], ROWS),
        (["-A", "-cTABLE t"], ROWS),
        (["--csv", "-cTABLE t"], [*ROWS, AWKWARD_ROW]),
        (["-cCOPY t TO STDOUT WITH (HEADER)"], [*ROWS, AWKWARD_ROW]),
        (["-At", "-cSELECT json_agg(t) FROM t"], [*ROWS, AWKWARD_ROW]),
    ],
)
def test_psql(tblctl, table_folder, psql, options, rows):
    exported = output_of([*psql, "-c", script(rows), *options], env={"PGCLIENTENCODING": "UTF8"})
    check_export(tblctl, table_folder, exported, rows)


@pytest.mark.parametrize("style", ["--batch", "--table"])
def test_mariadb(tblctl, table_folder, mariadb, style):
    rows = [*ROWS, AWKWARD_ROW] if style == "--batch" else ROWS
    statements = script(rows).replace("\\", "\\\\") + "SELECT * FROM t"
    check_export(tblctl, table_folder, output_of([*mariadb, style, "-e", statements]), rows)


@pytest.mark.parametrize(
    "target",
    [
        "xlsx",
        "csv",
        "csv:Text - txt - csv (StarCalc):59,34,1,,,,true",  # semicolons, Windows-1252, quoted text
        "csv:Text - txt - csv (StarCalc):9,34,65535",  # tabs, UTF-16
    ],
)
def test_libreoffice(tblctl, table_folder, tmp_path, tmp_path_factory, target):
    rows = [*ROWS, AWKWARD_ROW]
    book = openpyxl.Workbook()
    for line in [["People of March"], [], list(rows[0])]:
        book.active.append(line)
    for number, row in enumerate(rows, 4):
        born = row["born"] and date.fromisoformat(row["born"])
        book.active.append([f"={row['id']}*1", row["name"], row["amount"], born])
        book.active.cell(number, 3).number_format = "#,##0.00"
        book.active.cell(number, 4).number_format = "dd/mm/yyyy"
    book.save(tmp_path / "in.xlsx")
    profile = f"-env:UserInstallation={(tmp_path_factory.getbasetemp() / 'office').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", "out"]
    output_of([*command, "in.xlsx"], cwd=tmp_path, env={**os.environ, "LC_ALL": "C.UTF-8"})
    (exported,) = (tmp_path / "out").iterdir()
    check_export(tblctl, table_folder, exported.read_bytes(), rows)
