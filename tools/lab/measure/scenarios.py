# SPDX-License-Identifier: GPL-2.0
"""The workloads of make harm, as data. programs/measure/lib/shapes.c describes each shape."""

from dataclasses import dataclass
from enum import Enum

from ..core.platforms import Arch

CLASSIC_LRU = "-e 0"   # the program's option

# A fix that is fitted to one size or room should lose on another. So the seeds take turns
# with these changes: to the size in percent of it, and to the room in percent of the size.
_VARIATIONS = ((0, 0), (6, -1), (-6, 1), (12, 2), (-12, -2), (3, 1), (-3, -1))


class Excuse(Enum):
    """The two losses against the base that are allowed, and the side that then sets the bound."""

    LOOP = "classic"        # a loop that does not fit may cost what it does under the classic LRU
    SMAPS = "base pages"    # reading smaps may cost for THPs what it does for base pages


@dataclass(frozen=True)
class Scenario:
    name: str
    shape: str = "replay"
    owner: str = "process"    # or guest
    pages: int = 2048         # the size, where a page has 4 KiB
    room: int = 50            # percent of the size
    limit: str = "max"        # memory.max; or high, or kswapd
    disk: bool = False        # swap is on a disk, and not in zram
    swap_max: int = 0         # percent of the size, or 0 for no limit
    swappiness: int = 60
    classic: bool = False     # both kernels run the classic LRU
    thp: bool = False
    backing: str = "anon"     # or shmem, or file
    madv_random: bool = False
    pattern: str = "hotset"   # of programs/measure/lib/accesses.c
    writes: int = 100         # percent of the pattern's accesses
    laps: int = 12
    judge_page_ins: bool = False   # as they always are with a disk
    excuse: Excuse | None = None
    scatters: bool = False    # so much that it needs more seeds

    def command(self, arch: Arch, seed: int) -> str:
        """A page of 64 KiB takes much longer to swap, so there are half as many of those."""
        more_pages, more_room = _VARIATIONS[(seed - 1) % len(_VARIATIONS)]
        pages = self.pages if arch.page_size == 4096 else self.pages // 2
        words = ["harm"]
        if self.thp:
            words.append("-t")
        # The size has to stay a whole number of huge pages, and the same on every side.
        if not self.thp and self.excuse is not Excuse.SMAPS:
            pages += pages * more_pages // 100
        if self.classic:
            words.append(CLASSIC_LRU)
        if self.madv_random:
            words.append("-R")
        return " ".join([
            *words, f"-s {seed} -o {self.owner} -n {pages} -r {self.room + more_room}",
            f"-m {self.limit} -S {self.swap_max} -v {self.swappiness} -b {self.backing}",
            f"-p {self.pattern} -w {self.writes} -L {self.laps} {self.shape}"])


SCENARIOS = (
    # Modelled on public reports.
    Scenario("little-swap", owner="guest", pages=4096, disk=True, swap_max=75, writes=0, laps=3,
             scatters=True),
    Scenario("merging", "evict", "guest", pages=4096, room=10, disk=True),
    # Without MGLRU's walk, any kernel swaps the pool in rare spells, which a short run can miss.
    Scenario("database", "database", pages=4096, room=100, writes=5, laps=12),
    Scenario("low-swappiness", "idle_heap", pages=4096, room=100, swappiness=3,
             pattern="uniform", writes=0),
    Scenario("growing-neighbour", "growing", "guest", pages=4096, room=113, judge_page_ins=True),
    Scenario("collected-heap", "collected", pages=4096, room=90, limit="high", laps=4,
             excuse=Excuse.LOOP),
    Scenario("monitor", "monitor", "guest", pages=4096, thp=True, excuse=Excuse.SMAPS),

    # Other things that hosts do.
    Scenario("forked-save", "forked_save", room=100, writes=50, laps=3),
    Scenario("large-copy", "copy", room=100, scatters=True),
    Scenario("short-jobs", "short_jobs", room=80, laps=9),
    Scenario("madv-free", "lazy_free", room=70),
    Scenario("mapped-file", backing="file", writes=5),
    Scenario("taking-turns", "take_turns", room=70, pattern="uniform", laps=6),
    Scenario("migration", "migration", "guest", room=60, laps=6),
    Scenario("memory-low", "protected", "guest", room=75),

    # Where an earlier version of the series lost.
    Scenario("loop", pattern="loop", laps=6, excuse=Excuse.LOOP),
    Scenario("new-buffer", "new_buffer", pattern="shift", laps=6),
    Scenario("half-cache-shift", "half_cache", pages=4096, pattern="shift"),
    Scenario("half-cache-drift", "half_cache", room=35, pattern="drift"),
    Scenario("dirty-guest", owner="guest", disk=True, laps=6),
    Scenario("idle-guest", "falls_idle", "guest", pages=4096, room=100, limit="kswapd", laps=6,
             scatters=True),
    Scenario("hot-thp", "squeeze", "guest", pages=16384, thp=True, laps=6),

    # What the series' patches could hurt, by reading them.
    Scenario("random-shmem", backing="shmem", madv_random=True, laps=6),
    Scenario("classic-dentries", "dentries", room=70, classic=True, laps=6),
    Scenario("guests-taking-turns", "take_turns", "guest", room=70, pattern="uniform", laps=6),
    Scenario("guest-beside-cache", "half_cache", "guest", swappiness=30),
    Scenario("idle-guest-apart", "falls_idle_apart", "guest", pages=4096, room=100,
             limit="kswapd", laps=6, scatters=True),
    Scenario("idle-process", "falls_idle", room=100, laps=6),

    # Where watching the inside of huge pages has nothing to gain.
    Scenario("thp-dense-light", owner="guest", pages=8192, room=90, thp=True, pattern="uniform",
             laps=6),
    Scenario("thp-dense-heavy", owner="guest", pages=8192, thp=True, pattern="uniform", laps=3),
    Scenario("thp-beside-copy", "copy", "guest", pages=8192, room=100, thp=True),
    Scenario("thp-beside-idle", "beside_idle", "guest", pages=4096, room=150, thp=True, laps=6,
             judge_page_ins=True),

    # The other settings and sizes.
    Scenario("classic-guest", owner="guest", classic=True, disk=True, writes=20, laps=3),
    Scenario("kswapd-process", limit="kswapd", room=60, pattern="zipf"),
    Scenario("thp-guest", owner="guest", pages=8192, room=75, thp=True, laps=3),
    Scenario("swappiness-1", "half_cache", room=70, swappiness=1, laps=6),
    Scenario("swappiness-200", "database", pages=1024, room=100, swappiness=200, writes=5),
    Scenario("small-guest", owner="guest", pages=1024, pattern="zipf"),
    Scenario("large-guest", owner="guest", pages=10240, room=70, pattern="zipf", laps=3),
)
