"""The keywords that functions take: tblctl's flags, with underscores for hyphens.

A class that names a struct of tbl.h lists that struct's fields, in their order.
"""

from typing import TypedDict

from tblctl._structs import MaybeInt, Repeated, Text


class Context(TypedDict, total=False):
    """tbl_context_options"""

    threads: int
    memory: Text
    temp_dir: Text
    warehouse: Text
    allow_external_paths: bool


class Output(TypedDict, total=False):
    """tbl_output_options"""

    format: Text
    excel: bool
    force: bool


class SourceFormat(TypedDict, total=False):
    """tbl_source_options"""

    source_format: Text
    delimiter: Text
    encoding: Text
    header: Text
    skip: Text
    null: Text
    decimal: Text
    date_format: Text
    timezone: Text
    sheet: Text
    query: Text


class Read(TypedDict, total=False):
    """tbl_read_options"""

    version: MaybeInt
    timestamp: Text
    current: bool
    as_was: Text
    timezone: Text
    columns: Text
    where: Text
    order_by: Text
    limit: MaybeInt


class Write(TypedDict, total=False):
    """tbl_write_options"""

    dry_run: bool
    raw: bool
    message: Text
    txn: Text
    retry_for: Text
    timezone: Text
    schema: Text
    key: Text
    partition_by: Text
    property: Repeated
    clean_names: bool
    evolve: bool
    balance: bool
    rejects: Text
    rename: Repeated
    derive: Repeated
    filter: Text
    mask: Repeated
    except_: Text
    incremental: Text
    overlap: Text
    where: Text
    set: Repeated
    snapshot: bool
    update_only: bool
    insert_only: bool
    repair: bool
    scope: Text
    max_delete: Text
    columns: Text
    delete_when: Text
    sequence: Text
    scd2: bool
    restate: bool
    at: Text
    untracked: Text
    scd2_columns: Text
    current_flag: Text
    open_end: Text


class ReadOptions(Context, Read, total=False):
    pass


class ExportOptions(Context, Read, Output, total=False):
    pass


class WriteOptions(Context, Write, total=False):
    pass


class LoadOptions(Context, Write, SourceFormat, total=False):
    pass
