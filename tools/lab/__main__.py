# SPDX-License-Identifier: GPL-2.0
"""Run the target that make was given, and turn errors into one line."""

import os
import signal
import sys
from contextlib import closing
from types import FrameType

from . import commands
from .core import proc
from .core.proc import LabError
from .core.settings import Settings


def _interrupt(number: int, frame: FrameType | None) -> None:
    proc.stop_all()
    raise KeyboardInterrupt


def main() -> int:
    for number in proc.INTERRUPTS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        command = commands.find(sys.argv[1])
        with closing(Settings(os.environ, command.reads)) as settings:
            return command.run(settings)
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
