# SPDX-License-Identifier: GPL-2.0
"""make series: write the series as ordinary, complete mails."""

import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from ..core import files, git, proc, variables
from ..core.proc import LabError
from ..core.settings import Settings
from . import overlay, replay, source
from .patch import Patch, paths

# The environment in which git reads none of the user's settings.
UNCONFIGURED = {"GIT_CONFIG_GLOBAL": "/dev/null",
                "GIT_CONFIG_SYSTEM": "/dev/null"}


@dataclass
class _Group:
    cover: Patch | None
    parent: str
    patches: list[Patch] = field(default_factory=list)
    head: str = ""


def _groups(patches: list[Patch], commits: list[str]) -> list[_Group]:
    groups = [_Group(None, "base")]
    for patch, commit in zip(patches, commits):
        if patch.is_cover:
            groups.append(_Group(patch, commit))
        else:
            groups[-1].patches.append(patch)
            groups[-1].head = commit
    return [group for group in groups if group.patches]


def _fill_in(letter: Path, cover: Patch, base: str) -> None:
    """Replace the placeholders that git format-patch leaves."""
    head, _, rest = proc.decode(letter.read_bytes()).partition("\n\n")
    head = head.replace("*** SUBJECT HERE ***", cover.title)
    if "Content-Type:" not in head and not cover.message.isascii():
        head += ("\nMIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8"
                 "\nContent-Transfer-Encoding: 8bit")
    rest = rest.replace("*** BLURB HERE ***", f"{cover.body}\n{base}".lstrip())
    letter.write_bytes(proc.encode(f"{head}\n\n{rest}"))


def repository(settings: Settings, patches: list[Patch]) -> tuple[Path, list[str]]:
    """Return a new repository, and each patch's commit on its tag `base`.

    It has only the files that the series touches, which is enough for git to
    get every line number and diffstat right.
    """
    pristine = source.get(settings)
    replay.onto_source(pristine.path, patches)
    repo = settings.cache.scratch()
    files.write_all(repo, files.read_all(
        pristine.path, [".gitattributes", *paths(patches)]))
    replay.commit_base(repo, pristine.version)
    git.run(repo, "config", "core.attributesFile", "/dev/null")
    return repo, replay.as_commits(repo, "base", patches)


def write(settings: Settings, patches: list[Patch],
          sender: str | None = None, signoff: bool = False) -> Path:
    """Return a new folder with a subfolder of mails for each group."""
    repo, commits = repository(settings, patches)
    groups, out = _groups(patches, commits), settings.cache.scratch()
    base = f"This series applies to Linux {source.get(settings).version}"
    for number, group in enumerate(groups, 1):
        first = group.cover or group.patches[0]
        folder = out / f"{number}-{first.slug}"
        git.run(repo, "format-patch", "--subject-prefix=RFC PATCH", "-n",
                "--cover-letter" if group.cover else "--no-cover-letter",
                *["--signoff"] * signoff, "--zero-commit", "--no-signature",
                "--abbrev=12", *git.DIFF_OPTIONS, "-o", folder,
                f"{group.parent}..{group.head}",
                env=UNCONFIGURED | git.identity("COMMITTER",
                                                sender or first.author))
        if group.cover:
            _fill_in(folder / "0000-cover-letter.patch", group.cover,
                     base + ".")
        base += (",\non top of" if number == 1 else "\nand")
        base += f' "{first.title}"'
    return out


def patch_files(folder: Path) -> list[Path]:
    """The mails that write() made, in order, without the cover letters."""
    groups = sorted((path for path in folder.iterdir() if path.is_dir()),
                    key=lambda path: int(path.name.partition("-")[0]))
    return [mail for group in groups for mail in sorted(group.iterdir())
            if not mail.name.startswith("0000-")]


def mbox(folder: Path) -> Path:
    """Join the patches that write() made into one file."""
    path = folder / "series.mbox"
    path.write_bytes(b"\n".join(mail.read_bytes()
                                for mail in patch_files(folder)))
    return path


def main(settings: Settings) -> int:
    out = settings[variables.OUT]
    if not out:
        raise LabError("name a folder for the mails: make series OUT=dir")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise LabError(f"{out} exists and is not an empty folder")
    sender, signoff = git.user(settings.repo), settings[variables.SIGNOFF]
    if signoff and not sender:
        raise LabError("SIGNOFF=1 needs git's user.name and user.email")
    folder = write(settings, overlay.patches(settings), sender, signoff)
    mails = patch_files(folder)
    mbox(folder)
    out.mkdir(parents=True, exist_ok=True)
    for path in sorted(folder.iterdir()):
        shutil.move(path, out)
    print(f"Wrote {len(mails)} patches to {out}, a folder for each posting.\n"
          f"To apply them all: git am {shlex.quote(f'{out}/series.mbox')}")
    return 0
