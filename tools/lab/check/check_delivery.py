# SPDX-License-Identifier: GPL-2.0
"""Check the mails and the tarball by using them as their readers do."""

import re
from pathlib import Path

from ..build import farm
from ..core import deps, files, git, platforms, proc
from ..core.settings import Settings
from ..package import dist
from ..series import mails, overlay
from ..series.patch import Patch, without_covers

# Who must hear of a patch, by the files that it touches.
_LISTS = {r"^mm/|selftests/mm/|Documentation/.*mm/|mmu_notifier": "linux-mm@kvack.org",
          r"^mm/damon/": "damon@lists.linux.dev",
          r"^arch/x86/kvm/|linux/kvm|selftests/kvm/|virt/kvm/": "kvm@vger.kernel.org",
          r"^arch/arm64/": "kvmarm@lists.linux.dev",
          r"/powerpc/": "linuxppc-dev@lists.ozlabs.org",
          r"^arch/riscv/": "kvm-riscv@lists.infradead.org",
          r"^arch/s390/": "linux-s390@vger.kernel.org",
          r"^Documentation/": "linux-doc@vger.kernel.org",
          r"/selftests/": "linux-kselftest@vger.kernel.org"}


def _compare(how: str, kernel: Path, wanted: str) -> list[str]:
    """Compare the files, less quilt's records, with the commit that make apply gives."""
    git.run(kernel, "add", "--force", "--all", ":!.pc")
    return [f"{how} and make apply differ in {name}" for name
            in git.names(kernel, "diff-index", "--cached", "--name-only", wanted)]


def git_am(settings: Settings) -> list[str]:
    patches = overlay.patches(settings)
    kernel, commits = mails.repository(settings)
    git.run(kernel, "am", mails.write(settings)[0] / "series.mbox",
            env=mails.UNCONFIGURED | git.identity("COMMITTER", patches[0].author))
    logged = git.names(kernel, "log", "--format=%an <%ae>%n%B", "base..",
                       "--no-show-signature")
    return _compare("git am", kernel, commits[-1]) + [
        f"git am changes the author or the message of '{patch.subject}'"
        for patch in without_covers(patches)
        if f"{patch.author}\n{patch.message}" not in logged]


def tarball(settings: Settings) -> list[str]:
    deps.require(settings, deps.named("patch", "quilt"))
    out = settings.cache.scratch()
    path = dist.write(settings, out)
    proc.output(["sha256sum", "-c", f"{path.name}.sha256"], out)
    proc.output(["tar", "-xf", path], out)
    top = out / path.name.removesuffix(".tar.xz")
    proc.output(["sha256sum", "-c", "SHA256SUMS"], top)
    patch = ["patch", "-p1", "--batch", "--fuzz=0", "-i"]
    ways = {"the combined patch": [[*patch, f"{top}/{dist.NAME}.patch"]],
            "patch -p1": [[*patch, str(each)] for each
                          in sorted(top.glob("patches/*.patch"))],
            "quilt": [["quilt", "--quiltrc=-", "push", "-a", "--fuzz=0"]]}
    kernel, commits = mails.repository(settings, dist.published(settings))
    problems = []
    for how, commands in ways.items():
        git.run(kernel, "reset", "--hard")
        for command in commands:
            proc.output(command, kernel,
                        env=proc.clean_env(QUILT_PATCHES=f"{top}/patches"))
        problems += _compare(how, kernel, commits[-1])
    return problems


def missing_lists(patch: Patch, found: str) -> list[str]:
    return [f"get_maintainer.pl misses {address} for '{patch.subject}'"
            for pattern, address in _LISTS.items() if address not in found.split()
            and any(re.search(pattern, name) for name in patch.paths)]


def recipients(settings: Settings) -> list[str]:
    deps.require(settings, deps.named("perl"))
    patches, changes = without_covers(overlay.patches(settings)), overlay.get(settings)

    def run(tree: farm.Farm) -> list[str]:
        tree.sync(changes)
        return [problem for patch in patches for problem in missing_lists(
            patch, proc.output(["perl", "scripts/get_maintainer.pl", "--nom",
                                "--nor", "--nogit-fallback", "--norolestats",
                                "-f", *patch.paths], tree.path))]

    return farm.unless_passed(settings, platforms.host(), "check-text", files.digest(
        {"MAINTAINERS": changes.get("MAINTAINERS")}, repr(_LISTS),
        *(" ".join(patch.paths) for patch in patches)), run)
