"""Looks inside a local table: its commits' actions and its live files."""

import json
from pathlib import Path
from urllib.parse import unquote

from deltalake import DeltaTable


def commit_path(table, version):
    return Path(table) / "_delta_log" / f"{version:020}.json"


def actions(table, version, kind):
    """The actions of one kind, such as "add", in one commit."""
    lines = map(json.loads, commit_path(table, version).read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


def live_files(table):
    """The add actions of the live files, replayed from the JSON commits alone."""

    def identity(action):
        vector = action.get("deletionVector") or {}
        return action["path"], vector.get("pathOrInlineDv"), vector.get("offset")

    files = {}
    for version in range(DeltaTable(str(table)).version() + 1):
        for removed in actions(table, version, "remove"):
            del files[identity(removed)]
        files.update((identity(added), added) for added in actions(table, version, "add"))
    return list(files.values())


def file_path(table, action):
    return Path(table) / unquote(action["path"])


def statistics(action):
    return json.loads(action["stats"])


def write_commit(table, version, *lines):
    """Commits actions as another engine would."""
    commit_path(table, version).write_text("".join(json.dumps(line) + "\n" for line in lines))
