"""Reads and writes the files of a local table's log directly."""

import json
import os
import time
from pathlib import Path

DAY = 86400


def log_file(table, version, suffix="json"):
    return Path(table, "_delta_log", f"{version:020}.{suffix}")


def actions(table, version, kind):
    lines = map(json.loads, log_file(table, version).read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


def commit(table, version, *lines, suffix="json"):
    """Writes a commit as another engine would, without a final line break."""
    path = log_file(table, version, suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, lines)))


def drop_commits(table, last):
    """Deletes commits 0 to `last`, so that only a checkpoint can tell what they did."""
    for version in range(last + 1):
        log_file(table, version).unlink(missing_ok=True)


def age(paths, days):
    then = time.time() - days * DAY
    for path in paths:
        os.utime(path, (then, then))


def files_under(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)) for path in found}
