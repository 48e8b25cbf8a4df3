# SPDX-License-Identifier: GPL-2.0
"""make series: write the series as ordinary, complete mails.

Each topic is a posting that applies on top of just the topics that it needs. On a clean tree,
git am of series.mbox gives the same files as make apply.
"""

import shlex
import shutil
import textwrap
from pathlib import Path

from ..core import git, proc, variables
from ..core.proc import LabError
from ..core.settings import Settings
from . import fit, overlay, replay, selection, source, topics
from .patch import Patch
from .topics import Topic

# The environment in which git reads none of the user's settings.
UNCONFIGURED = {"GIT_CONFIG_GLOBAL": "/dev/null",
                "GIT_CONFIG_SYSTEM": "/dev/null"}
_FORMAT = ("--subject-prefix=RFC PATCH", "-n", "--zero-commit", "--no-signature", "--abbrev=12",
           *git.DIFF_OPTIONS)


def repository(settings: Settings, patches: list[Patch] | None = None) -> tuple[Path, list[str]]:
    """Return a new repository, and on its tag `base` a commit for each patch, by default of all."""
    pristine, repo = source.get(settings), settings.cache.scratch()
    fitted = fit.onto_source(pristine.path, patches or overlay.patches(settings))
    return repo, replay.small_repository(repo, pristine.path, pristine.version, fitted.patches)


def _alone(settings: Settings, topic: Topic) -> list[Topic]:
    """A topic after what it needs, as they fit the source. Failing that, after all before it."""
    series = selection.chosen(settings)
    try:
        part = topics.commits(topics.with_needs(series, [topic.name]))
        return topics.of(fit.onto_source(source.get(settings).path, part).patches)
    except fit.Misfit:
        return topics.of(overlay.patches(settings))[:topics.names(series).index(topic.name) + 1]


def _footing(version: str, topic: Topic, under: list[Topic]) -> str:
    """The end of a cover letter: what its mails apply to."""
    text = f"This series applies to Linux {version}"
    if under:
        text += ", on top of:\n\n" + "".join(f"  {each.title}\n" for each in under)
    else:
        text += ", and needs no other.\n"
    if topic.tree:
        text += "\n" + textwrap.fill(f"It is meant for this tree: {topic.tree}.", 75)
    return text.rstrip()


def _fill_in(letter: Path, topic: Topic, footing: str) -> None:
    """Replace the placeholders that git format-patch leaves."""
    head, _, rest = proc.decode(letter.read_bytes()).partition("\n\n")
    head = head.replace("*** SUBJECT HERE ***", topic.title)
    text, tag, helper = topic.blurb.partition("Assisted-by:")
    blurb = "\n\n".join(filter(None, map(str.strip, (text, footing, tag + helper))))
    if "Content-Type:" not in head and not (topic.title + blurb).isascii():
        head += ("\nMIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8"
                 "\nContent-Transfer-Encoding: 8bit")
    letter.write_bytes(proc.encode(f"{head}\n\n{rest.replace('*** BLURB HERE ***', blurb)}"))


def _folder(number: int, topic: Topic) -> str:
    name = f"{topics.HELD} {topic.name}" if topic.is_held else topic.name
    return f"{number:02}-" + name.lower().replace("/", "-").replace(" ", "-")


def write(settings: Settings, sender: str | None = None,
          signoff: bool = False) -> tuple[Path, list[Path]]:
    """Return a new folder, and the patches' mails in it, in order.

    It has a subfolder for each topic, whose mails apply on top of just what it
    needs, and series.mbox, in which each patch applies on top of the one before.
    """
    series = topics.of(overlay.patches(settings))
    repo, commits = repository(settings)
    out, mails, mbox = settings.cache.scratch(), [], []

    def format_patch(topic: Topic, old: str, new: str, *options: str | Path) -> str:
        if signoff:
            options += ("--signoff",)
        committer = git.identity("COMMITTER", sender or topic.commits[0].author)
        return git.run(repo, "format-patch", *_FORMAT, *options, f"{old}..{new}",
                       env=UNCONFIGURED | committer)

    history, end = ["base", *commits], 0
    for topic in series:
        end += len(topic.commits)
        if not topic.patches:
            continue
        mbox.append(format_patch(topic, history[end - len(topic.patches)], history[end],
                                 "--no-cover-letter", "--stdout"))
        *under, own = _alone(settings, topic)
        needs = Patch(topic.commits[0].author, "What it needs", "",
                      "".join(patch.diff for patch in topics.commits(under)))
        start, *posted = replay.as_commits(repo, "base", [needs, *own.patches])
        folder, has_cover = out / _folder(len(mbox), topic), topic.commits[0].is_cover
        format_patch(topic, start, posted[-1], "-o", folder,
                     "--cover-letter" if has_cover else "--no-cover-letter")
        written = sorted(folder.iterdir())
        if has_cover:
            _fill_in(written.pop(0), topic, _footing(source.get(settings).version, topic, under))
        mails += written
    (out / "series.mbox").write_bytes(proc.encode("\n".join(mbox)))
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
