# SPDX-License-Identifier: GPL-2.0
#
# The only entry point. Each target runs a module of tools/lab/, which finds
# the variables in its environment. docs/lab.md is the manual.

define HELP
See it work
  make demo               age a real KVM guest with the series off, then on
  make cost               count instructions against the unpatched kernel
  make stall              time a guest's page faults while it is being aged
  make unmap              count what unmapping an arm64 guest costs
  make bench              run Linux guests short of memory on both kernels
  make report             turn saved benchmark runs into tables and plots
Use the series
  make apply KERNEL=dir   apply it to your own 7.3.y source, all or nothing
  make series OUT=dir     write it as mails for git am and git send-email
  make dist               write it as a tarball for patch and quilt
  make deb                build a Debian package of the patched kernel
Test it
  make test               build, boot and test, one kernel an architecture
  make test-full          test the further kernels: debug, nobatch, 64k
  make test-lab           test the lab itself; needs no kernel
  make test-mm            compare Linux's mm selftests on both kernels
  make test-deb DEB=file  boot a package of make deb, and test it
  make check-series       build after every patch, and in odd configurations
  make stress             race aging with all that changes a guest's memory
  make mutants            break the series, and see a test catch it
  make lint               checkpatch, sparse, W=1, shellcheck, flake8, mypy
  make kernel             build a kernel and print the path of its image
  make shell              boot it, with a shell and the tests
Change it
  make tree               make a git tree of Linux with a commit a patch
  make export             store that tree's commits in this repository
Housekeeping
  make deps               install the tools now and not on first use
  make clean              delete builds and logs, but never the work tree
  make distclean          delete the downloads too

Variables
  ARCH=name               x86, arm64, powerpc or all (default: this machine's)
  MODE=name,...           x86: tdp, shadow; arm64: vhe, nvhe, pkvm, nested,
                          fwb; powerpc: radix
  FLAVOR=name             default, debug; x86: nobatch, rt, kcsan; arm64: 64k
  T=name,...              only the tests with one of these in their name
  BASE=1                  the unpatched kernel
  FROM=tree               the work tree as it is, without exporting it
  TREE=dir                the work tree (default: tree in the cache)
  KERNEL_SRC=path         a 7.3.y tarball or tree, in place of the download
  CACHE=dir               the cache (default: ~/.cache/kvm-aging)
  BUSYBOX=file            a static busybox for ARCH, in place of the download
  ROUNDS=n                make stall: how often to alternate the kernels
  MINUTES=n               make stress: how long (default: 5)
  SEED=n                  make stress: repeat a run's choices
  SIGNOFF=1               make series: add your Signed-off-by
  FORCE=1                 make export: overwrite a series that has changed
  OUT=dir                 where make series, dist, deb, bench and report write
  CONFIG=file             make deb: a .config in place of the lab's
  W=name,... RUNS=n FULL=1 HOST=native
                          make bench: see docs/bench.md for these and more
endef

LAB := exec tools/lab/run
MODULES := demo cost stall unmap apply stress mutants lint kernel shell tree export \
	deps clean dist deb

.PHONY: help $(MODULES) series test test-full test-lab test-mm distclean \
	bench report check-series test-deb
.NOTPARALLEL:

help:
	@:$(info $(HELP))

demo:
	@$(LAB) measure.demo.main

cost:
	@$(LAB) measure.cost.main

stall:
	@$(LAB) measure.stall.main

unmap:
	@$(LAB) measure.unmap.main

apply:
	@$(LAB) series.apply.main

stress:
	@$(LAB) suites.stress.main

mutants:
	@$(LAB) suites.mutants.main

lint:
	@$(LAB) check.lint.main

kernel:
	@$(LAB) build.kernel.main

shell:
	@$(LAB) suites.shell.main

tree:
	@$(LAB) series.tree.main

export:
	@$(LAB) series.export.main

deps:
	@$(LAB) core.deps.main

clean:
	@$(LAB) core.clean.main

dist:
	@$(LAB) package.dist.main

deb:
	@$(LAB) package.deb.main

series:
	@$(LAB) series.mails.main

test:
	@$(LAB) suites.testrun.main

test-full:
	@$(LAB) suites.testrun.full

test-lab:
	@$(LAB) suites.testrun.lab

test-deb:
	@$(LAB) suites.debtest.main

test-mm:
	@$(LAB) suites.mmtests.main

check-series:
	@$(LAB) check.check_series.main

bench:
	@$(LAB) bench.run

report:
	@$(LAB) bench.report

distclean:
	@$(LAB) core.clean.everything
