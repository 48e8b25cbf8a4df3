# SPDX-License-Identifier: GPL-2.0
"""make lint: run every check, or those that T names."""

from collections.abc import Callable
from functools import partial

from ..core import deps, platforms, variables
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from ..measure import figures
from . import lint_kernel, lint_style, selftests

# Returns the problems that it finds.
Check = Callable[[Settings], list[str]]


def chosen_arches(settings: Settings) -> list[Arch]:
    """All of them, unless ARCH says otherwise."""
    return settings[variables.ARCH] or list(platforms.ARCHES.values())


def of_series(arches: list[Arch]) -> dict[str, Check]:
    checks: dict[str, Check] = {"checkpatch": lint_style.checkpatch,
                                "maintainers": lint_style.maintainers}
    for arch in arches:
        checks[f"kernel-{arch.name}"] = partial(lint_kernel.check, arch=arch)
        checks[f"programs-{arch.name}"] = partial(selftests.lint, arch=arch)
    return checks


def main(settings: Settings) -> int:
    arches = chosen_arches(settings)
    checks: dict[str, Check] = {"scripts": lint_style.scripts, "figures": figures.check,
                                **of_series(arches)}
    chosen = settings.select("check", checks, str)
    deps.require(settings, [*deps.LINT, *(tool for arch in arches
                                          for tool in deps.to_build(arch))])
    failed = []
    for name in chosen:
        problems = checks[name](settings)
        print(f"lint {name}: {'FAILED' if problems else 'clean'}",
              *problems, sep="\n  ")
        failed += [name] * bool(problems)
    if failed:
        raise LabError(f"lint failed: {', '.join(failed)}")
    return 0
