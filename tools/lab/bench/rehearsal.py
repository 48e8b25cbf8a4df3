# SPDX-License-Identifier: GPL-2.0
"""HOST=rehearsal: test HOST=native inside an emulated host."""

import tarfile
from pathlib import Path

from ..build import kernel
from ..core.platforms import Arch
from ..core.proc import say
from ..core.settings import LAB, Settings
from ..host import boot
from . import debian, kit

_SECONDS = 3600


def _lab_and_python(settings: Settings, arch: Arch) -> Path:
    python = debian.python(settings, arch)
    archive = settings.cache.scratch() / "rehearsal.tar"
    with tarfile.open(archive, "w") as tar:
        tar.add(python, "python")
        loader = Path(debian.loader(python / "bin/python3"))
        tar.add(python / "bin" / loader.name, loader.relative_to("/"))
        for path in LAB.rglob("*.py"):
            tar.add(path, f"repo/tools/lab/{path.relative_to(LAB)}")
    return archive


def main(settings: Settings) -> int:
    for arch in settings.arches:
        files = [*sorted(kit.get(settings, arch).iterdir()),
                 _lab_and_python(settings, arch)]
        script = (Path(__file__).parent / "rehearsal.sh").read_text()
        boot.run(settings, kernel.build(settings, arch), arch.modes[0],
                 f"ARCH={arch.name}\n{script}", files, name="rehearsal",
                 timeout=_SECONDS, on_line=say)
        print(f"{arch.name}: HOST=native ran, and restored every setting "
              "after its end, Ctrl-C and a failure")
    return 0
