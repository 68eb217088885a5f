"""Runs the command under test, which $TBLCTL names."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TBLCTL", ROOT / "build" / "tblctl")).resolve()
# A sanitizer's usual exit code is 1, which tblctl also uses.
SANITIZER_EXIT = 99


def environment(extra=None):
    """The environment for a run. A value of None in `extra` removes the variable."""
    merged = {
        # GCC 12's LeakSanitizer can crash on the thread-local storage of libraries loaded later.
        "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:intercept_tls_get_addr=0",
        "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
        **os.environ,
        "TBL_WAREHOUSE": None,
        **(extra or {}),
    }
    return {name: str(value) for name, value in merged.items() if value is not None}


@dataclass
class Outcome:
    code: int
    raw: bytes
    stderr: str

    @property
    def stdout(self):
        return self.raw.decode()


class Tblctl:
    """Calling it runs the command in the test's folder and asserts its exit code."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, code=0, stdin=b"", env=None, timeout=120):
        """`code=None` accepts any exit code of the contract."""
        done = subprocess.run(
            [BINARY, *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            cwd=self.folder,
            env=environment(env),
            timeout=timeout,
            check=False,
        )
        outcome = Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
        expected = range(7) if code is None else [code]
        assert outcome.code in expected, f"{arguments} gave {outcome.code}\n{outcome.stderr}"
        return outcome

    def start(self, *arguments, env=None, **popen_options):
        """Starts the command and returns its Popen, with pipes unless others are given."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **popen_options}
        command = [BINARY, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=environment(env), **options)

    def json(self, *arguments, **options):
        """The object that --json prints."""
        return json.loads(self(*arguments, "--json", **options).stdout)

    def rows(self, *arguments, **options):
        """The rows that a command prints, as dicts."""
        printed = self(*arguments, "--format", "jsonl", **options).raw
        return [json.loads(line) for line in printed.splitlines()]

    def scan(self, table, *arguments, **options):
        return self.rows("scan", table, *arguments, **options)

    def count(self, table, *arguments):
        return int(self("scan", table, "--count", *arguments).stdout)

    def version(self, table):
        return self.json("describe", table)["version"]

    def fails(self, code, *arguments, **options):
        """The message of a command that must exit with `code`."""
        return self(*arguments, code=code, **options).stderr
