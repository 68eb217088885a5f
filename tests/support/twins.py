"""Two tables that get the same loads: one on a single machine, and one spread over shares."""

import pytest

import tblctl as tbl
from support.peers import delta_changes, delta_rows, unordered

COUNTS = "version committed skipped source_rows inserted updated deleted unchanged".split()
COUNTS += ["duplicates", "filtered"]


def comparable(rows):
    aside = ("surrogate_key", "_commit_timestamp")
    return unordered([{k: v for k, v in row.items() if k not in aside} for row in rows])


def stored_files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


class Twins:
    """`merge` and `balance` take Arrow rows and a table. delta-rs reads the results."""

    def __init__(self, folder, merge, balance):
        self.single, self.spread = folder / "single", folder / "spread"
        self.spread_merge, self.spread_balance = merge, balance

    def both(self, action, *arguments, **keywords):
        for table in (self.single, self.spread):
            action(table, *arguments, **keywords)

    def merge(self, rows, **keywords):
        alone = {name: value for name, value in keywords.items() if name != "shares"}
        expected = tbl.merge(self.single, rows, **alone)
        result = self.spread_merge(rows, self.spread, **keywords)
        assert {name: result[name] for name in COUNTS} == {name: expected[name] for name in COUNTS}
        self.check_rows()
        if (
            result.committed
            and "delta.enableChangeDataFeed" in tbl.describe(self.spread).properties
        ):
            feeds = [delta_changes(table, result.version) for table in (self.spread, self.single)]
            assert comparable(feeds[0]) == comparable(feeds[1])
        return result

    def check_rows(self):
        rows = delta_rows(self.spread)
        assert comparable(rows) == comparable(delta_rows(self.single))
        numbers = [row["surrogate_key"] for row in rows if "surrogate_key" in row]
        assert len(set(numbers)) == len(numbers)
        assert all(number >= 1 for number in numbers)
        tbl.verify(self.spread)

    def refuse(self, rows, match, **keywords):
        """Both give the same refusal, and it leaves no file behind."""
        before = stored_files(self.spread)
        with pytest.raises(tbl.Error, match=match) as expected:
            tbl.merge(self.single, rows, **keywords)
        with pytest.raises(expected.type) as refusal:
            self.spread_merge(rows, self.spread, **keywords)
        assert str(refusal.value) == str(expected.value).replace(str(self.single), str(self.spread))
        assert stored_files(self.spread) == before

    def balance(self, rows, **keywords):
        expected = tbl.balance(self.spread, rows, check=False, **keywords)
        result = self.spread_balance(rows, self.spread, check=False, **keywords)
        assert {**result, "seconds": 0} == {**expected, "seconds": 0}
        assert str(result) == str(expected)
        return result
