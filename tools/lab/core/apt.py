# SPDX-License-Identifier: GPL-2.0
"""Debian's archive, reached without changing the system's apt setup."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from . import proc
from .cache import Cache
from .proc import LabError

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items()
            if name.lower().endswith("_proxy") or name == "APT_CONFIG"}
    return proc.clean_env(DEBIAN_FRONTEND="noninteractive", **kept)


def pick_mirror(targets: str) -> str | None:
    """Choose from lines of "URI|origin|label|release".

    Security and third-party repositories have no backports. Before the first
    apt-get update no label is known, and the release's name has to do.
    """
    rows = [line.split("|") for line in targets.splitlines()]
    for uri, origin, label, _ in rows:
        if origin == label == "Debian":
            return uri
    for uri, origin, _, release in rows:
        if (origin in ("", "$(ORIGIN)") and uri.rstrip("/").endswith("/debian")
                and release in ("bookworm", "trixie", "stable", "oldstable")):
            return uri
    return None


def pick_security(targets: str) -> str | None:
    """The security archive has a URI of its own."""
    for uri, origin, label, release in (line.split("|") for line in targets.splitlines()):
        if label == "Debian-Security" or (origin in ("", "$(ORIGIN)") and "debian" in uri
                                          and release.endswith("-security")):
            return uri
    return None


def _configured(pick: Callable[[str], str | None]) -> str | None:
    for options in ((), ("--no-release-info",)):
        uri = pick(proc.output(
            ["apt-get", "indextargets", *options, "--format",
             "$(REPO_URI)|$(ORIGIN)|$(LABEL)|$(RELEASE)"], env=environment()))
        if uri:
            return uri
    return None


def _uris(suites: list[str]) -> dict[str, str]:
    """Where each suite is. Those of the security archive are left out if apt has none."""
    mirror = _configured(pick_mirror)
    if not mirror:
        raise LabError("apt's sources name no Debian mirror")
    uris = {suite: mirror for suite in suites if not suite.endswith("-security")}
    others = [suite for suite in suites if suite not in uris]
    if others and (security := _configured(pick_security)):
        uris |= dict.fromkeys(others, security)
    return uris


class Archive:
    """Some suites of the user's mirror, with package lists of our own."""

    def __init__(self, cache: Cache, suites: list[str], arch: str | None = None,
                 kinds: Sequence[str] = ("deb",), all_needed: bool = True) -> None:
        self._cache = cache
        state = cache.scratch()
        for folder in ("lists/partial", "cache/archives/partial", "parts"):
            (state / folder).mkdir(parents=True)
        (state / "sources.list").write_text("".join(
            f"{kind} [signed-by={KEYRING}] {uri} {suite} main\n"
            for suite, uri in _uris(suites).items() for kind in kinds))
        options = [f"Dir::Etc::sourcelist={state}/sources.list",
                   f"Dir::Etc::sourceparts={state}/parts",
                   f"Dir::State::lists={state}/lists",
                   f"Dir::Cache={state}/cache",
                   "APT::Default-Release=", "Acquire::Languages=none",
                   "Acquire::Retries=3"]
        if arch:
            options += [f"APT::Architecture={arch}",
                        f"APT::Architectures={arch}",
                        "Dir::State::status=/dev/null"]
        self.command = ["apt-get", *(word for option in options
                                     for word in ("-o", option))]
        try:
            self.run(state, "update", "--error-on=any")
        except LabError:
            if all_needed or not any(state.glob("lists/*_Packages*")):
                raise

    def versions(self, package: str) -> list[str]:
        """Every version of a package in these suites, the highest first."""
        rows = proc.output(["apt-cache", *self.command[1:], "madison", package], env=environment())
        return [row.split("|")[1].strip() for row in rows.splitlines() if "|" in row]

    def run(self, cwd: Path, *args: str) -> None:
        status, _, err = proc.attempt([*self.command, "-qq", *args], cwd,
                                      env=environment())
        if status:
            errors = [line[3:] for line in err.splitlines()
                      if line.startswith("E: ")]
            raise LabError("apt: " + proc.first_line("\n".join(errors) or err))

    def unpack(self, packages: Sequence[str], with_needs: bool) -> Path:
        """Download packages, and perhaps all that they depend on, into one root."""
        folder = self._cache.scratch()
        (folder / "partial").mkdir()
        how = ["install", "--download-only", "--no-install-recommends", "-o", "Debug::NoLocking=1",
               "-o", f"Dir::Cache::archives={folder}"] if with_needs else ["download"]
        self.run(folder, *how, *packages)
        for package in sorted(folder.glob("*.deb")):
            proc.output(["dpkg-deb", "-x", package, folder / "root"])
        return folder / "root"


def packaging(cache: Cache, suite: str, package: str) -> Path:
    """Download the debian/ folder that a package was built from."""
    archive, folder = Archive(cache, [suite], kinds=("deb", "deb-src")), cache.scratch()
    archive.run(folder, "source", "--diff-only", package)
    proc.output(["tar", "--no-same-owner", "-C", folder, "-xf", *folder.glob("*.debian.tar.*")])
    return folder / "debian"
