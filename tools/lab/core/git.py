# SPDX-License-Identifier: GPL-2.0
"""Run git so that the user's settings cannot change the result."""

import os
from pathlib import Path

from . import proc
from .proc import LabError

# Every option that decides what a diff looks like.
DIFF_OPTIONS = ("--no-renames", "--no-color", "--no-ext-diff", "-U3",
                "--diff-algorithm=myers", "--indent-heuristic",
                "--src-prefix=a/", "--dst-prefix=b/")
_CONFIG = ("core.quotePath=false", "gc.auto=0",
           "diff.suppressBlankEmpty=false", "apply.whitespace=nowarn",
           "apply.ignoreWhitespace=no", "i18n.logOutputEncoding=UTF-8",
           "i18n.commitEncoding=UTF-8")
_INHERITED = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "XDG_", "EMAIL")


def attempt(folder: Path, *args: str | Path, stdin: str = "",
            env: dict[str, str] | None = None, user_endings: bool = False) -> tuple[int, str, str]:
    """Run git in `folder`, never in a repository that only contains it.

    `user_endings` is for a work tree that was checked out with the user's core.autocrlf.
    """
    inherited = {name: value for name, value in os.environ.items()
                 if name.startswith(_INHERITED)}
    full = proc.clean_env(GIT_CEILING_DIRECTORIES=str(folder.parent),
                          GIT_OPTIONAL_LOCKS="0", **inherited)
    if not is_repository(folder):
        # A ceiling cannot have a ":" in its name. This ends the search too.
        full["GIT_DIR"] = ".git"
    config = [word for setting in _CONFIG for word in ("-c", setting)]
    if not user_endings:
        config += ["-c", "core.autocrlf=false"]
    return proc.attempt(["git", *config, *args], folder, stdin,
                        full | (env or {}))


def run(folder: Path, *args: str | Path, stdin: str = "",
        env: dict[str, str] | None = None, user_endings: bool = False) -> str:
    status, out, err = attempt(folder, *args, stdin=stdin, env=env, user_endings=user_endings)
    if status:
        raise LabError(f"git {args[0]} failed in {folder}: "
                       f"{proc.first_line(err or out)}")
    return out


def names(folder: Path, command: str, *args: str) -> list[str]:
    return run(folder, command, "-z", *args).split("\0")[:-1]


def is_repository(folder: Path) -> bool:
    return (folder / ".git").exists()


def has_commit(folder: Path, name: str) -> bool:
    status, _, err = attempt(folder, "rev-parse", "--quiet", "--verify", name + "^{commit}")
    if status > 1:
        message = f"git cannot use {folder}: {proc.first_line(err).removeprefix('fatal: ')}"
        if "dubious ownership" in err:
            message += ": run this as its owner"
        raise LabError(message)
    return status == 0


def private_path(folder: Path, name: str) -> Path:
    """The path of a file in the git directory of this work tree."""
    return folder / run(folder, "rev-parse", "--git-path", name).strip()


def require_clean(folder: Path, untracked: bool, user_endings: bool = False) -> None:
    for state in ("rebase-merge", "rebase-apply", "MERGE_HEAD",
                  "CHERRY_PICK_HEAD"):
        if private_path(folder, state).exists():
            raise LabError(f"{folder} is in the middle of a rebase, merge "
                           "or git am: finish it first")
    changes = run(folder, "status", "-z", "--porcelain", "-unormal" if untracked else "-uno",
                  user_endings=user_endings).split("\0")[:-1]
    if changes:
        raise LabError(f"{folder} has uncommitted changes "
                       f"({changes[0][3:]}): commit or stash them first")


def identity(role: str, person: str) -> dict[str, str]:
    """The environment that makes "Name <email>" the AUTHOR or COMMITTER."""
    name, _, email = person.rpartition(" <")
    return {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email.rstrip(">")}


def user(folder: Path) -> str | None:
    """The user's "Name <email>", if git has been told it."""
    status, out, _ = attempt(folder, "-c", "user.useConfigOnly=true", "var",
                             "GIT_COMMITTER_IDENT")
    return None if status else out.rsplit(" ", 2)[0]
