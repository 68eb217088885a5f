"""Reads a corpus of public Delta tables and Parquet files, when there is one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import BINARY, ROOT, environment

CHECK = Path(os.environ.get("TBL_CORPUS", ROOT.parent / "shared" / "corpus"), "check.py")


@pytest.mark.skipif(not CHECK.exists(), reason="no corpus: TBL_CORPUS names check.py's folder")
def test_every_case_of_the_corpus_is_read_correctly():
    done = subprocess.run(
        [sys.executable, CHECK, BINARY],
        env=environment(),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
