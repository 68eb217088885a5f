"""A function for each command. `tblctl COMMAND --help` explains its keywords."""

from collections.abc import Mapping
from typing import Any, Unpack

from tblctl import options
from tblctl._call import Call, Source
from tblctl._library import lib
from tblctl._structs import Location, encode
from tblctl.results import Result, Rows


def _report(function: Any, table: Location, struct: type, keywords: Mapping[str, Any]) -> Result:
    call = Call(keywords, struct)
    return call.result(function, encode(table), call.options(struct))


def _read(function: Any, table: Location, struct: type, keywords: Mapping[str, Any]) -> Rows:
    call = Call(keywords, struct)
    return call.rows(function, encode(table), call.options(struct))


def _load(function: Any, table: Location, source: Source, keywords: Mapping[str, Any]) -> Result:
    call = Call(keywords, options.Write, options.SourceFormat)
    return call.result(function, encode(table), call.source(source), call.options(options.Write))


def create(table: Location, **keywords: Unpack[options.WriteOptions]) -> Result:
    """Makes an empty table with the columns of `schema`."""
    return _report(lib.tbl_create, table, options.Write, keywords)


def append(table: Location, source: Source, **keywords: Unpack[options.LoadOptions]) -> Result:
    """Adds rows, and creates the table if it is missing."""
    return _load(lib.tbl_append, table, source, keywords)


def overwrite(table: Location, source: Source, **keywords: Unpack[options.LoadOptions]) -> Result:
    """Replaces all rows, or those that match `where`."""
    return _load(lib.tbl_overwrite, table, source, keywords)


def merge(table: Location, source: Source, **keywords: Unpack[options.LoadOptions]) -> Result:
    """Updates the rows whose `key` exists and inserts the others; with `scd2`, keeping history."""
    return _load(lib.tbl_merge, table, source, keywords)


def update(table: Location, **keywords: Unpack[options.WriteOptions]) -> Result:
    """Applies `set`, a mapping from columns to SQL expressions, to the rows that match `where`."""
    return _report(lib.tbl_update, table, options.Write, keywords)


def delete(table: Location, **keywords: Unpack[options.WriteOptions]) -> Result:
    """Removes the rows that match `where`."""
    return _report(lib.tbl_delete, table, options.Write, keywords)


def scan(table: Location, **keywords: Unpack[options.ReadOptions]) -> Rows:
    """The table's rows."""
    return _read(lib.tbl_scan, table, options.Read, keywords)


def export(table: Location, out: Location, **keywords: Unpack[options.ExportOptions]) -> Result:
    """Writes the rows that scan would give to one file."""
    rest: dict[str, Any] = dict(keywords)
    output = {name: rest.pop(name) for name in options.Output.__annotations__ if name in rest}
    return scan(table, **rest).export(out, **output)


def history(table: Location, **keywords: Unpack[options.ReadOptions]) -> Rows:
    """The commits, newest first."""
    return _read(lib.tbl_history, table, options.Read, keywords)


def files(table: Location, **keywords: Unpack[options.ReadOptions]) -> Rows:
    """The live data files."""
    return _read(lib.tbl_files, table, options.Read, keywords)


def describe(table: Location, **keywords: Unpack[options.ReadOptions]) -> Result:
    """The columns, size, properties and protocol."""
    return _report(lib.tbl_describe, table, options.Read, keywords)
