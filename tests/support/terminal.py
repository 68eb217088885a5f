"""Runs a command on a pseudo-terminal."""

import contextlib
import os
import pty
import subprocess
import termios
import tty


def run_on_terminal(command, width=100, **options):
    """The exit code, and everything that the command wrote to the terminal."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    termios.tcsetwinsize(theirs, (50, width))
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, **options
    )
    os.close(theirs)
    shown = b""
    # Linux reports the other end's closing as an error.
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    return process.wait(), shown.decode()
