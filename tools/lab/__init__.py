# SPDX-License-Identifier: GPL-2.0
"""The lab: fetches, patches, builds, boots and tests kernels.

One make test goes this way. __main__.py finds the target in commands.py, and parses its variables.
suites/testrun.py takes the tests from suites/catalog.py. series/overlay.py replays the patches,
build/ compiles them, and host/boot.py runs QEMU. suites/tap.py then judges each test's lines.

To add
  a test or a mutant, add an entry to TESTS or MUTANTS in suites/catalog.py. suites/entry.py
    explains a test's fields.
  a target, add a Command to commands.py, with a function from a Settings to an exit status. It
    can read only those variables of core/variables.py that its entry names.
  a study, add a file like tests/measure/swapins.py to measure/studies/. measure/study.py has the
    rest.
  a C program, add NAME.c to programs/measure/, tests/, stress/ or bench/. The lab calls it
    lab/measure/NAME and so on, and links it with the KVM selftests' library, programs/lib/ and
    any lib/ beside it.

Each hunk in patches/ must fit in exactly one place. If the build stops at one, correct its context.
tests/ mirrors the packages. Bad input gets one line that starts with "error:", and a non-zero
status. Only make export, pin, alternative and figures write inside the checkout, unless OUT says.
"""
