"""Short ways to load small CSV texts and to read a table back as tuples."""

import itertools

COUNTED = ("inserted", "updated", "deleted", "unchanged", "rejected", "duplicates")


def counts(result):
    """The counts of a write's --json that are not zero."""
    return {name: result[name] for name in COUNTED if result[name]}


class Loads:
    """One table. In a text, `|` stands for a line break."""

    def __init__(self, tblctl, table, write_file):
        self.tblctl, self.table, self.write_file = tblctl, table, write_file
        self.numbers = itertools.count()

    def file(self, text):
        return self.write_file(f"load{next(self.numbers)}.csv", text.replace("|", "\n") + "\n")

    def write(self, verb, text, *options):
        source = [] if text is None else [self.file(text)]
        return self.tblctl.json(verb, self.table, *source, *options)

    def merge(self, text, *options):
        return counts(self.write("merge", text, *options))

    def refused(self, code, verb, text, *options):
        """The message of a write that must fail and leave the table as it was."""
        before = self.tblctl.version(self.table)
        source = [] if text is None else [self.file(text)]
        message = self.tblctl.fails(code, verb, self.table, *source, *options)
        assert self.tblctl.version(self.table) == before
        return message

    def rows(self, *options):
        found = [tuple(row.values()) for row in self.tblctl.scan(self.table, *options)]
        return sorted(found, key=lambda row: [(value is not None, value) for value in row])

    def versions(self, columns="id,name"):
        """An SCD2 table's rows, each followed by the days of the month it starts and ends on."""

        def day(time):
            return time and int(time[8:10])

        found = self.rows("--columns", f"{columns},valid_from,valid_to")
        dated = [(*row[:-2], day(row[-2]), day(row[-1])) for row in found]
        return sorted(dated, key=lambda row: (row[0], row[-2]))
