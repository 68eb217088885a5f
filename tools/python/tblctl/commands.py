"""A function for each command. `tblctl COMMAND --help` explains its keywords."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from tblctl import options
from tblctl._call import Call, Source
from tblctl._library import Handle, lib
from tblctl._structs import Location, encode, text_array
from tblctl.errors import CheckFailed
from tblctl.results import Result, Rows, read_result, run_call

Event = Location | Mapping[str, Any]


def _report(function: Any, table: Location, struct: type, keywords: Mapping[str, Any]) -> Result:
    call = Call(keywords, struct)
    return call.result(function, encode(table), call.options(struct))


def _read(function: Any, table: Location, struct: type, keywords: Mapping[str, Any]) -> Rows:
    call = Call(keywords, struct)
    return call.rows(function, encode(table), call.options(struct))


def _load(function: Any, table: Location, source: Source, keywords: Mapping[str, Any]) -> Result:
    call = Call(keywords, options.Write, options.SourceFormat)
    arguments = encode(table), call.source(source), call.options(options.Write)
    return _checked(call.result(function, *arguments), check=True)


def _checked(result: Result, check: bool) -> Result:
    if check and not result.passed:
        raise CheckFailed(str(result), result)
    return result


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


def history(
    table: Location, *, row: str | None = None, **keywords: Unpack[options.ReadOptions]
) -> Rows:
    """The commits, newest first; or with `row`, every change to the rows that it matches."""
    if row is not None:
        return _read(lib.tbl_row_history, table, options.Changes, {**keywords, "where": row})
    return _read(lib.tbl_history, table, options.Read, keywords)


def files(table: Location, **keywords: Unpack[options.ReadOptions]) -> Rows:
    """The live data files."""
    return _read(lib.tbl_files, table, options.Read, keywords)


def describe(table: Location, **keywords: Unpack[options.ReadOptions]) -> Result:
    """The columns, size, properties and protocol."""
    return _report(lib.tbl_describe, table, options.Read, keywords)


def changes(table: Location, **keywords: Unpack[options.ChangesOptions]) -> Rows:
    """The change feed, from the version or time `from_`."""
    return _read(lib.tbl_changes, table, options.Changes, keywords)


def sql(statement: str, **keywords: Unpack[options.SqlOptions]) -> Rows | Result:
    """Runs one statement: a SELECT gives Rows, and any other a Result."""
    call = Call(keywords, options.Sql, options.SourceFormat)
    rows, result = Handle(lib.tbl_rows_free), Handle(lib.tbl_result_free)
    arguments = encode(statement), call.options(options.Sql), call.options(options.SourceFormat)
    run_call(call.context, lib.tbl_sql, call.context, *arguments, rows.out, result.out)
    return Rows(call.context, rows) if rows else read_result(result)


def tables(**keywords: Unpack[options.Context]) -> Rows:
    """The tables in the warehouse."""
    return Call(keywords).rows(lib.tbl_tables)


def balance(
    table: Location,
    source: Source | None = None,
    *,
    check: bool = True,
    **keywords: Unpack[options.BalanceOptions],
) -> Result:
    """Compares a table with its source. With `check`, a difference raises CheckFailed."""
    call = Call(keywords, options.Balance, options.SourceFormat)
    other_side = None if source is None else call.source(source)
    arguments = encode(table), other_side, call.options(options.Balance)
    return _checked(call.result(lib.tbl_balance, *arguments), check)


def balance_log(table: Location, **keywords: Unpack[options.Context]) -> Rows:
    """The runs that a balance table has recorded."""
    return Call(keywords).rows(lib.tbl_balance_log, encode(table))


def balance_drift(table: Location, **keywords: Unpack[options.Context]) -> Result:
    """For each table in a balance table, when it last stopped balancing."""
    return Call(keywords).result(lib.tbl_balance_drift, encode(table))


def optimize(table: Location, **keywords: Unpack[options.OptimizeOptions]) -> Result:
    """Compacts or sorts the table's files."""
    return _report(lib.tbl_optimize, table, options.Optimize, keywords)


def alter(table: Location, **keywords: Unpack[options.AlterOptions]) -> Result:
    """Changes columns, constraints or properties."""
    return _report(lib.tbl_alter, table, options.Alter, keywords)


def convert(folder: Location, **keywords: Unpack[options.ConvertOptions]) -> Result:
    """Makes a folder of Parquet files a table, in place."""
    return _report(lib.tbl_convert, folder, options.Convert, keywords)


def verify(
    table: Location, *, check: bool = True, **keywords: Unpack[options.VerifyOptions]
) -> Result:
    """Looks for damage. With `check`, finding any raises CheckFailed."""
    return _checked(_report(lib.tbl_verify, table, options.Verify, keywords), check)


def checkpoint(table: Location, **keywords: Unpack[options.CheckpointOptions]) -> Result:
    """Writes a checkpoint, and deletes expired log files."""
    return _report(lib.tbl_checkpoint, table, options.Checkpoint, keywords)


def vacuum(table: Location, **keywords: Unpack[options.VacuumOptions]) -> Result:
    """Deletes the files that no retained version needs."""
    return _report(lib.tbl_vacuum, table, options.Vacuum, keywords)


def restore(table: Location, **keywords: Unpack[options.RestoreOptions]) -> Result:
    """Commits an earlier `version` or `timestamp` again."""
    return _report(lib.tbl_restore, table, options.Restore, keywords)


def describe_source(source: Source, **keywords: Unpack[options.SourceOptions]) -> Result:
    """The format, columns and types that a load would detect."""
    call = Call(keywords, options.SourceFormat)
    return call.result(lib.tbl_describe_source, call.source(source))


def sync(table: Location, connection: str, **keywords: Unpack[options.SyncOptions]) -> Result:
    """Replays the table's changes into the table `to` of an odbc: connection."""
    call = Call(keywords, options.Sync)
    return call.result(lib.tbl_sync, encode(table), encode(connection), call.options(options.Sync))


def ingest(table: Location, folder: Location, **keywords: Unpack[options.IngestOptions]) -> Result:
    """Loads each file under the folder exactly once."""
    structs = options.Ingest, options.SourceFormat, options.Write
    call = Call(keywords, *structs)
    return call.result(lib.tbl_ingest, encode(table), encode(folder), *map(call.options, structs))


def ingest_status(table: Location, **keywords: Unpack[options.Context]) -> Rows:
    """The ledger of ingested files."""
    return Call(keywords).rows(lib.tbl_ingest_status, encode(table))


def apply(
    target: Location, events: Event | Iterable[Event], **keywords: Unpack[options.ApplyOptions]
) -> Result:
    """Applies events, each a mapping or the path of a file or folder of them, in their order."""
    structs = options.Apply, options.SourceFormat, options.Write
    call = Call(keywords, *structs)
    given = [events] if isinstance(events, str | os.PathLike | Mapping) else events
    texts = [
        encode(json.dumps(dict(event), default=os.fspath) if isinstance(event, Mapping) else event)
        for event in given
    ]
    arguments = encode(target), text_array(texts), *map(call.options, structs)
    return call.result(lib.tbl_apply, *arguments)


def run(job: Location, *, check: bool = True, **keywords: Unpack[options.RunOptions]) -> Result:
    """Runs a job file. With `check`, a failed `verify` raises CheckFailed."""
    return _checked(_report(lib.tbl_run, job, options.Run, keywords), check)
