"""Calls into libtbl. ctypes releases the GIL for each call."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tblctl.errors import error_for

SONAME = "libtbl.so.1"


def load() -> ctypes.CDLL:
    """The one that $TBL_LIBRARY names, the package's own, a checkout's, or the system's."""
    package = Path(__file__).resolve().parent
    beside = [package / SONAME]
    if package.parent.match("tools/python"):
        beside.append(package.parents[2] / "build" / SONAME)
    found = next((str(path) for path in beside if path.exists()), SONAME)
    return ctypes.CDLL(os.environ.get("TBL_LIBRARY") or found)


lib = load()
for function in (lib.tbl_version, lib.tbl_result_json, lib.tbl_result_summary):
    function.restype = ctypes.c_char_p
lib.tbl_result_passed.restype = ctypes.c_bool
lib.tbl_context_take_warning.restype = ctypes.c_bool


class Failure(ctypes.Structure):
    _fields_ = [("status", ctypes.c_int), ("message", ctypes.c_char * 1024)]


def check(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function whose last parameter is a tbl_error, and raises its failure."""
    failure = Failure()
    if status := function(*arguments, ctypes.byref(failure)):
        raise error_for(lib.tbl_exit_code(status), failure.message.decode(errors="replace"))


class Handle:
    """Owns a pointer that a call fills in through `out`. It can be passed to calls as it is."""

    def __init__(self, free: Callable[[ctypes.c_void_p], object]) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        self.out = ctypes.byref(self._as_parameter_)
        # Not at exit, when another thread may still be using it.
        weakref.finalize(self, Handle._free, free, self._as_parameter_, os.getpid()).atexit = False

    def __bool__(self) -> bool:
        return bool(self._as_parameter_)

    @staticmethod
    def _free(free: Callable[[ctypes.c_void_p], object], pointer: Any, owner: int) -> None:
        # A forked child has the handle but not its threads.
        if os.getpid() == owner:
            free(pointer)


def interruptible(context: Handle, function: Callable[..., int], *arguments: object) -> None:
    """As check. Python handles Ctrl-C only between bytecodes, so the call gets its own thread."""
    if threading.current_thread() is not threading.main_thread():
        return check(function, *arguments)
    failures: list[Exception] = []
    finished, abandoned, running = threading.Event(), threading.Event(), threading.Lock()

    def work() -> None:
        with running:
            if abandoned.is_set():
                return
            try:
                check(function, *arguments)
            except Exception as failure:
                failures.append(failure)
            finished.set()

    try:
        threading.Thread(target=work, name="tblctl").start()
        finished.wait()
    except BaseException as interruption:
        # The thread may not have started yet, so wait for the call and not for the thread.
        abandoned.set()
        lib.tbl_context_cancel(context)
        with running:
            lib.tbl_context_resume(context)
        if finished.is_set():
            interruption.add_note(f"tblctl: {failures[0] if failures else 'the call had finished'}")
        raise
    if failures:
        raise failures.pop()
