"""Calls of the Python package, in a module that imports nothing else."""

from typing import Any

import tblctl


def merge(table: str, source: str, keywords: dict[str, Any]) -> None:
    tblctl.merge(table, source, **keywords)
