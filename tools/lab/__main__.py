# SPDX-License-Identifier: GPL-2.0
"""Run the module that the Makefile names, and turn errors into one line."""

import importlib
import os
import signal
import sys
from types import FrameType

from .core import proc
from .core.proc import LabError
from .core.settings import Settings


def _interrupt(number: int, frame: FrameType | None) -> None:
    proc.stop_all()
    raise KeyboardInterrupt


def run(command: str, settings: Settings) -> int:
    """Call "module.function"."""
    module, _, function = command.rpartition(".")
    main = getattr(importlib.import_module(f".{module}", __package__),
                   function)
    try:
        return int(main(settings))
    finally:
        settings.close()


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        return run(sys.argv[1], Settings(os.environ))
    except (LabError, OSError) as error:
        proc.say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        proc.say("error: interrupted")
        return 130
    finally:
        proc.stop_all()


if __name__ == "__main__":
    sys.exit(main())
