"""Checks of tblctl as it is installed, outside the checkout."""

import os

from support.abi import ROOT, output_of


def fresh_environment(**extra):
    """Without what the make that runs the tests, or a developer's shell, has set."""
    dropped = {"MAKEFLAGS", "MFLAGS", "MAKELEVEL", "PYTHONPATH", "TBL_LIBRARY"}
    return {name: text for name, text in os.environ.items() if name not in dropped} | extra


def run_make(*arguments):
    return output_of("make", "-s", *arguments, cwd=ROOT, env=fresh_environment())


def check_command(binary, folder):
    """Runs an SCD2 merge, and leaves day1.csv, day2.csv and the table dim in `folder`."""
    folder.mkdir()
    (folder / "day1.csv").write_text("id,city\n1,Oslo\n2,Lyon\n")
    (folder / "day2.csv").write_text("id,city\n1,Bergen\n2,Lyon\n")
    for day in (1, 2):
        options = ["--key", "id", "--scd2", "--at", f"2024-03-0{day}"]
        output_of(binary, "merge", "dim", f"day{day}.csv", *options, cwd=folder)
    options = ["--where", "id = 1", "--columns", "city,is_current", "--order-by", "valid_from"]
    printed = output_of(binary, "scan", "dim", *options, cwd=folder)
    assert printed == "city,is_current\nOslo,false\nBergen,true\n"
