"""Load, merge, keep history in and read Delta Lake tables.

    tblctl.merge("dim", frame, key="OrderID", scd2=True, at="2024-03-01")
    polars.DataFrame(tblctl.scan("dim", current=True))

Functions and keywords have the names of the tblctl command's verbs and flags.
"""

from tblctl._library import lib as _lib
from tblctl.commands import (
    alter,
    append,
    apply,
    balance,
    balance_drift,
    balance_log,
    changes,
    checkpoint,
    convert,
    create,
    delete,
    describe,
    describe_source,
    export,
    files,
    history,
    ingest,
    ingest_status,
    merge,
    optimize,
    overwrite,
    restore,
    run,
    scan,
    sql,
    tables,
    update,
    vacuum,
    verify,
)
from tblctl.errors import (
    CheckFailed,
    CommitUnknownError,
    ConflictError,
    DataError,
    Error,
    TableError,
    TblWarning,
    UsageError,
)
from tblctl.results import Result, Rows

__version__: str = _lib.tbl_version().decode()
__all__ = [
    "CheckFailed",
    "CommitUnknownError",
    "ConflictError",
    "DataError",
    "Error",
    "Result",
    "Rows",
    "TableError",
    "TblWarning",
    "UsageError",
    "alter",
    "append",
    "apply",
    "balance",
    "balance_drift",
    "balance_log",
    "changes",
    "checkpoint",
    "convert",
    "create",
    "delete",
    "describe",
    "describe_source",
    "export",
    "files",
    "history",
    "ingest",
    "ingest_status",
    "merge",
    "optimize",
    "overwrite",
    "restore",
    "run",
    "scan",
    "sql",
    "tables",
    "update",
    "vacuum",
    "verify",
]
