# SPDX-License-Identifier: GPL-2.0
"""make series: write the series as ordinary, complete mails."""

import shlex
import shutil
from itertools import pairwise
from pathlib import Path

from ..core import git, proc, variables
from ..core.proc import LabError
from ..core.settings import Settings
from . import fit, overlay, replay, source
from .patch import Patch, without_covers

# The environment in which git reads none of the user's settings.
UNCONFIGURED = {"GIT_CONFIG_GLOBAL": "/dev/null",
                "GIT_CONFIG_SYSTEM": "/dev/null"}


def _groups(patches: list[Patch]) -> list[tuple[int, int]]:
    """Where each group starts and ends. A cover letter alone is none."""
    starts = [index for index, patch in enumerate(patches) if patch.is_cover or not index]
    return [(start, end) for start, end in pairwise([*starts, len(patches)])
            if without_covers(patches[start:end])]


def _fill_in(letter: Path, cover: Patch, base: str) -> None:
    """Replace the placeholders that git format-patch leaves."""
    head, _, rest = proc.decode(letter.read_bytes()).partition("\n\n")
    head = head.replace("*** SUBJECT HERE ***", cover.title)
    if "Content-Type:" not in head and not cover.message.isascii():
        head += ("\nMIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8"
                 "\nContent-Transfer-Encoding: 8bit")
    rest = rest.replace("*** BLURB HERE ***", f"{cover.body}\n{base}".lstrip())
    letter.write_bytes(proc.encode(f"{head}\n\n{rest}"))


def repository(settings: Settings, patches: list[Patch] | None = None) -> tuple[Path, list[str]]:
    """Return a new repository, and on its tag `base` a commit for each patch, by default of all."""
    pristine, repo = source.get(settings), settings.cache.scratch()
    fitted = fit.onto_source(pristine.path, patches or overlay.patches(settings))
    return repo, replay.small_repository(repo, pristine.path, pristine.version, fitted.patches)


def write(settings: Settings, sender: str | None = None,
          signoff: bool = False) -> tuple[Path, list[Path]]:
    """Return a new folder, and the patches' mails in it, in order.

    It has a subfolder for each group, and all the patches as series.mbox.
    """
    repo, commits = repository(settings)
    patches, out, mails = overlay.patches(settings), settings.cache.scratch(), []
    base = f"This series applies to Linux {source.get(settings).version}"
    for number, (start, end) in enumerate(_groups(patches), 1):
        first = patches[start]
        folder = out / f"{number}-{first.slug}"
        git.run(repo, "format-patch", "--subject-prefix=RFC PATCH", "-n",
                "--cover-letter" if first.is_cover else "--no-cover-letter",
                *["--signoff"] * signoff, "--zero-commit", "--no-signature",
                "--abbrev=12", *git.DIFF_OPTIONS, "-o", folder,
                f"{commits[start] if first.is_cover else 'base'}..{commits[end - 1]}",
                env=UNCONFIGURED | git.identity("COMMITTER", sender or first.author))
        written = sorted(folder.iterdir())
        if first.is_cover:
            _fill_in(written.pop(0), first, base + ".")
        mails += written
        base += (",\non top of" if number == 1 else "\nand")
        base += f' "{first.title}"'
    (out / "series.mbox").write_bytes(b"\n".join(map(Path.read_bytes, mails)))
    return out, mails


def main(settings: Settings) -> int:
    out = settings[variables.OUT]
    if not out:
        raise LabError("name a folder for the mails: make series OUT=dir")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise LabError(f"{out} exists and is not an empty folder")
    sender, signoff = git.user(settings.repo), settings[variables.SIGNOFF]
    if signoff and not sender:
        raise LabError("SIGNOFF=1 needs git's user.name and user.email")
    folder, mails = write(settings, sender, signoff)
    out.mkdir(parents=True, exist_ok=True)
    for path in sorted(folder.iterdir()):
        shutil.move(path, out)
    print(f"Wrote {len(mails)} patches to {out}, a folder for each posting.\n"
          f"To apply them all: git am {shlex.quote(f'{out}/series.mbox')}")
    return 0
