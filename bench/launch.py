"""Runs a command and writes its exit code, seconds and peak memory to a file.

A child's peak memory starts at its parent's, so this process stays as small as Python can be.
"""

import os
import sys
import time

if __name__ == "__main__":
    figures, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    with open(figures, "w") as out:
        print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss, file=out)
