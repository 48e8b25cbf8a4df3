# SPDX-License-Identifier: GPL-2.0
"""make dist: the series as a tarball that needs nothing but patch(1).

Its bytes depend only on this repository and the kernel's source.

It leaves out each topic whose title starts with "Do not send yet", and any that needs one.
"""

import hashlib
import io
import lzma
import re
import tarfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..build import kconfig
from ..core import files, proc
from ..core.files import File
from ..core.proc import LabError
from ..core.settings import Settings
from ..series import mails, overlay, replay, selection, source, topics
from ..series.patch import Patch

NAME = "kvm-aging"
# 1 January 2026, as in the lab's kernels.
_TIME = 1767225600
_README = """\
{name} {version}: batched, lockless aging of KVM guest memory, for Linux {linux}

patches/series names the topics that it has. First run

  sha256sum -c SHA256SUMS

Then, at the top of the kernel's source, with DIST naming this folder, either

  patch -p1 <$DIST/{name}.patch

or, for the same result a patch at a time,

  QUILT_PATCHES=$DIST/patches quilt push -a

To configure it, with KVM already in your .config:

  scripts/kconfig/merge_config.sh .config $DIST/{name}.config

The topic aging/core adds LRU_GEN_SECONDARY_MMU, and describes the feature in
Documentation/virt/kvm/aging.rst. admin.md is for those who run the kernel: is
it on, what each VM uses, and how to turn it off.
"""


def version(settings: Settings) -> str:
    path = settings.repo / "VERSION"
    found = path.read_text(errors="replace").strip()
    # What a Debian package's version may hold.
    if not re.fullmatch(r"[0-9][0-9A-Za-z.+~]*", found):
        raise LabError(f"{path} must hold a version such as 1.0 or 1.1~rc1")
    return found


def published(settings: Settings) -> list[Patch]:
    """The chosen topics, less those that are held back."""
    series = topics.of(overlay.patches(settings))
    public = [topic for topic in series if not topic.is_held]
    for name in settings.topics:
        if not topics.below(name, topics.names(public)):
            raise LabError(f"the topic {name} is held back, and goes into no tarball")
    return topics.commits(public)


def _patches(settings: Settings) -> dict[str, str]:
    """Made anew: patch(1) leaves .orig files where line numbers are off."""
    patches = published(settings)
    repo, commits = mails.repository(settings, patches)
    diff = partial(replay.diff, repo, env=mails.UNCONFIGURED)
    found: dict[str, str] = {}
    index = ""
    names = {topic.commits[0].message: topic.name for topic in topics.of(patches)}
    for patch, commit in zip(patches, commits):
        if patch.is_cover:
            index += f"\n# {names[patch.message]}: {patch.title}\n"
            continue
        name = f"{len(found) + 1:04}-{patch.slug}.patch"
        whole = replace(patch, adds={}, edits=diff(commit + "^", commit))
        found[f"patches/{name}"] = whole.text
        index += f"{name}\n"
    return {**found, "patches/series": index.lstrip(),
            f"{NAME}.patch": diff("base", commits[-1])}


def _checksums(contents: dict[str, bytes]) -> bytes:
    return "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n"
                   for name, data in sorted(contents.items())).encode()


def _archive(top: str, contents: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w",
                      format=tarfile.USTAR_FORMAT) as tar:
        for name in ("", "patches", *sorted(contents)):
            data = contents.get(name, b"")
            member = tarfile.TarInfo(f"{top}/{name}")
            member.mtime, member.size = _TIME, len(data)
            if name not in contents:
                member.type, member.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(member, io.BytesIO(data))
    return lzma.compress(buffer.getvalue())


def write(settings: Settings, out: Path) -> Path:
    """Write the tarball and its checksum, and return the former."""
    ours, linux = version(settings), source.get(settings).version
    texts = {**_patches(settings),
             f"{NAME}.config": kconfig.fragments(settings, "dist"),
             "README": _README.format(name=NAME, version=ours, linux=linux),
             # The other pages stay behind, so links to them become plain text.
             "admin.md": re.sub(r"\[([^][]+)\]\((?!#|\w+:)([^()]+)\)", r"\1 (docs/\2)",
                                (settings.repo / "docs/admin.md").read_text()),
             "LICENSE": (settings.repo / "LICENSE").read_text()}
    contents = {name: proc.encode(text) for name, text in texts.items()}
    top = f"{NAME}-{ours}-linux-{linux}"
    if label := selection.label(settings):
        top += f"-{label}"
    name = f"{top}.tar.xz"
    data = _archive(top, {**contents, "SHA256SUMS": _checksums(contents)})
    files.write_all(out, {name: File(data),
                          f"{name}.sha256": File(_checksums({name: data}))})
    return out / name


def main(settings: Settings) -> int:
    version(settings)
    print(write(settings, settings.out("out")))
    return 0
