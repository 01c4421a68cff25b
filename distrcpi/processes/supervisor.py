"""Makes Ctrl-C and SIGTERM end a program promptly, whatever it is doing, and leave nothing behind.

Python handles a signal only between two of its own instructions, and no thread can step in while compiled code holds
the interpreter lock. So the work runs in a child process, and the parent only waits. It passes a signal on, gives the
child `GRACE` seconds to save its work and unwind, and then ends it and all that it started.
"""

import ctypes
import gc
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import psutil

GRACE = 1.2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SIGNALLED = 128
"""After a signal, the exit status is this plus the number of the signal."""
STOPPED = tuple(_SIGNALLED + number for number in _STOP_SIGNALS)
"""The exit statuses after Ctrl-C and after SIGTERM."""
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_SHOW_CURSOR = "\x1b[?25h"

_folders_pipe: int | None = None
"""In the child: where it names its temporary folders."""


def supervise(work: Callable[[], None], *, if_parent_is_killed: signal.Signals) -> int:
    """Run `work` in a child process, and return its exit status. The child gets that signal if this process dies.

    It forks, so call it first of all, before Numba or Ray is loaded.
    """
    global _folders_pipe
    signals = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    folders, _folders_pipe = os.pipe()
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)  # until each process has its handlers
    parent = os.getpid()
    gc.freeze()  # else each process's garbage collector copies the memory that they share
    child = os.fork()
    if child == 0:
        _end_with(parent, if_parent_is_killed)
        _handle(signals, _unwind)
        work()
        sys.exit(0)
    return _Parent(child, folders).wait(signals)


def _end_with(parent: int, number: signal.Signals) -> None:
    """Have this process get that signal when its parent dies."""
    _prctl(_PR_SET_PDEATHSIG, number)
    if os.getppid() != parent:  # it has died already
        os._exit(1)


def remove_afterwards(folder: str) -> None:
    """Have the supervisor, if there is one, remove a temporary folder should this process not get to it."""
    if _folders_pipe is not None:
        os.write(_folders_pipe, os.fsencode(folder) + b"\0")


def kill_all(processes: Iterable[psutil.Process]) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def with_descendants(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    import psutil

    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process, *process.children(recursive=True)]
    return found


class _Parent:
    def __init__(self, child: int, folders: int) -> None:
        import psutil

        self._child = child
        self._folders = folders
        self._stopped_by = 0
        """The signal that was passed on, if any."""
        self._process = psutil.Process()
        # A shell's `> >(tee log)`, for one, is a child of this process that the work did not start.
        self._left_alone = {process for process in self._process.children() if process.pid != child}
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans become children of this process, and so can still be found

    def wait(self, signals: list[signal.Signals]) -> int:
        signal.signal(signal.SIGALRM, lambda number, frame: kill_all(self._descendants()))
        _handle(signals, self._pass_on)
        status = self._wait_for_child()
        signal.setitimer(signal.ITIMER_REAL, 0)
        if status == 0:
            return 0
        self._kill_leftovers()
        self._remove_folders()
        if status < 0:
            self._explain(-status)
        if self._stopped_by:  # also if a library turned the interruption into an error of its own
            return _SIGNALLED + self._stopped_by
        return status if status > 0 else _SIGNALLED + abs(status)

    def _pass_on(self, number: int, frame: FrameType | None) -> None:
        if not self._stopped_by:
            self._stopped_by = number
            signal.setitimer(signal.ITIMER_REAL, GRACE)
            with suppress(ProcessLookupError):
                os.kill(self._child, number)

    def _wait_for_child(self) -> int:
        """Its exit status, or minus the signal that killed it."""
        while True:
            pid, status = os.wait()
            if pid == self._child:
                return os.waitstatus_to_exitcode(status)

    def _children(self) -> set[psutil.Process]:
        return set(self._process.children()) - self._left_alone

    def _descendants(self) -> list[psutil.Process]:
        return with_descendants(self._children())

    def _kill_leftovers(self) -> None:
        import psutil

        while children := self._children():  # a killed child leaves its own children to this process
            kill_all(children)
            _, unkillable = psutil.wait_procs(children, timeout=GRACE)
            self._left_alone.update(unkillable)

    def _remove_folders(self) -> None:
        os.set_blocking(self._folders, False)
        with suppress(BlockingIOError):
            for folder in os.read(self._folders, 2**16).split(b"\0")[:-1]:
                shutil.rmtree(folder, ignore_errors=True)

    def _explain(self, killed_by: int) -> None:
        if sys.stderr.isatty():
            print(_SHOW_CURSOR, file=sys.stderr)  # which a progress bar hides
        if self._stopped_by:
            print(f"Stopped by force after {GRACE:g} s. Whatever had been saved is kept.", file=sys.stderr)
        else:
            print(f"Error: Ended by signal {killed_by} ({signal.strsignal(killed_by)}).", file=sys.stderr)


def _handle(signals: Iterable[signal.Signals], handler: Callable[[int, FrameType | None], None]) -> None:
    for number in signals:
        signal.signal(number, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)


def _unwind(number: int, frame: FrameType | None) -> NoReturn:
    # Ctrl-C comes twice, from the terminal and from the parent. The second must not cut the clean-up short.
    _handle(_STOP_SIGNALS, lambda number, frame: None)
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    raise SystemExit(_SIGNALLED + number)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
