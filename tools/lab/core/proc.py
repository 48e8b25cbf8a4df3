# SPDX-License-Identifier: GPL-2.0
"""Run other programs, and report progress and errors."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

Command = Sequence[str | Path]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Build tools see nothing else of the environment. Kbuild would take make's
# own variables, and ours (ARCH, KERNEL, ...), as its settings.
_INHERITED = ("PATH", "HOME", "TMPDIR")

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Each with the signal that ends it.
_children: dict["subprocess.Popen[bytes]", int] = {}
# No Event: a second signal can arrive while the first one's handler holds its lock.
_stopping = False


class LabError(Exception):
    """A failure that the user is told about in one line."""


def say(message: str) -> None:
    sys.stderr.write(message + "\n")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def parallel(function: Callable[[Item], Outcome], items: Iterable[Item],
             most: int = sys.maxsize) -> list[Outcome]:
    """Like map(), on every core. An error does not wait for the other calls."""
    pool = ThreadPoolExecutor(max(1, min(cores(), most)))
    try:
        jobs = [pool.submit(function, item) for item in items]
        for job in as_completed(jobs):
            job.result()
        return [job.result() for job in jobs]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def decode(data: bytes) -> str:
    """Decode so that encode() gives the same bytes back, whatever they are."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def clean_env(**extra: str) -> dict[str, str]:
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return {**env, "LC_ALL": "C", **extra}


def start(command: Command, stdin: int | None = subprocess.DEVNULL,
          env: Mapping[str, str] | None = None, stop: int = signal.SIGTERM,
          **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process that stop_all() will end, with the signal `stop`."""
    if _stopping:
        raise LabError("interrupted")
    try:
        child = subprocess.Popen(command, stdin=stdin, env=env or clean_env(), **options)
    except FileNotFoundError as error:
        raise LabError(f"cannot find {error.filename}") from error
    for old in list(_children):
        if old.returncode is not None:
            _children.pop(old, None)
    _children[child] = stop
    return child


def stop_all() -> None:
    """End the processes of every thread, and let none start another."""
    global _stopping
    _stopping = True
    for child, stop in list(_children.items()):
        child.send_signal(stop)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Make signals wait, for this thread and for the processes that it starts."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def attempt(command: Command, cwd: Path | None = None, stdin: str = "",
            env: Mapping[str, str] | None = None) -> tuple[int, str, str]:
    """Return a command's status, output and error output."""
    child = start(command, subprocess.PIPE, env, cwd=cwd,
                  stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out, err = child.communicate(encode(stdin))
    return child.returncode, decode(out), decode(err)


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def output(command: Command, cwd: Path | None = None, stdin: str = "",
           env: Mapping[str, str] | None = None, failure: str = "") -> str:
    """Return the output of a command that has to succeed. `failure` begins the error."""
    status, out, err = attempt(command, cwd, stdin, env)
    if status:
        raise LabError(f"{failure or f'{command[0]} failed'}: {first_line(err or out)}")
    return out
