"""Writes events and their datasets for `tblctl apply`."""

import itertools
import json


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


class Events:
    """Datasets are CSV text with | between the lines."""

    def __init__(self, tblctl, write_file, target, **common):
        self.tblctl, self.write_file, self.target, self.common = tblctl, write_file, target, common
        self.numbers = itertools.count(1)

    def make(self, kind, rows, **fields):
        number = next(self.numbers)
        self.write_file(f"in/{number}.csv", rows.replace("|", "\n") + "\n")
        known = {"eventType": kind, "dataset": number, "source": f"in/{number}.csv"}
        return {**known, **self.common, **fields}

    def insert(self, rows, **fields):
        return self.make("insert", rows, **fields)

    def update(self, rows, *columns, **fields):
        return self.make("update", rows, columns=list(columns) or None, **fields)

    def apply(self, *events, options=(), code=0):
        stdin = lines(*events)
        return self.tblctl.json("apply", self.target, "-", *options, stdin=stdin, code=code)

    def fails(self, code, *events, options=()):
        return self.tblctl.fails(code, "apply", self.target, "-", *options, stdin=lines(*events))


def figures(result, names):
    return tuple(result[name] for name in names.split())
