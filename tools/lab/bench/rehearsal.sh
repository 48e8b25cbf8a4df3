# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Run HOST=native in an emulated host: to an interrupt, to its end, and to a
# failure. Each must leave the kernel as it was.

LRU_GEN=/sys/kernel/mm/lru_gen/enabled
LOCKLESS=/sys/module/kvm/parameters/lockless_aging
MEMCG=/sys/fs/cgroup/kvm-aging-bench

fail() {
	echo "rehearsal: $*"
	exit 1
}

switches() {
	cat $LRU_GEN
	[ ! -e $LOCKLESS ] || cat $LOCKLESS
}

state() {
	switches
	cat /sys/kernel/mm/transparent_hugepage/enabled
	cut -d ' ' -f 1 /proc/swaps
	ls /sys/block /sys/fs/cgroup /sys/kernel/tracing/instances
	pidof bench ld.so mmu_stress || true
}

# A shell starts a background job with SIGINT ignored, so Python resets it.
start() {
	env "$@" ARCH="$ARCH" HOST=native KIT=/kit CACHE=/tmp/cache OUT=/tmp/out \
		PATH=/python/bin:/bin LD_LIBRARY_PATH=/python/bin \
		PYTHONHOME=/python PYTHONPATH=/repo/tools /python/bin/python3 -u -c '
import signal, sys
from lab.__main__ import main
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())' bench &
	lab=$!
}

# Wait for a guest of the run, while the switches read $1.
await_guest() {
	until [ "$(switches | xargs)" = "$1" ] && grep -qs . $MEMCG/cgroup.procs; do
		kill -0 "$lab" || fail "no guest ran with the switches at $1"
		sleep 0.2
	done
}

finish() {
	local status=0

	wait "$lab" || status=$?
	[ $status = "$1" ] || fail "$2 gave status $status, not $1"
	state | diff /tmp/before - || fail "$2 left the changes above"
	echo "rehearsal: all is as it was after $2"
}

tar -C / -xf /bin/rehearsal.tar
mkdir -p "/kit/$ARCH"
find /bin -type f ! -name rehearsal.tar -exec ln {} "/kit/$ARCH" ';'

on=$(switches | xargs)
off=$(printf '0x%04x' $((${on% *} & ~8)))
[ ! -e $LOCKLESS ] || off="$off N"

# Settings that no side of the run has.
echo 8 >$LRU_GEN
echo always >/sys/kernel/mm/transparent_hugepage/enabled
state >/tmp/before

start W=sort RUNS=1
await_guest "$off"
kill -INT "$lab"
finish 130 Ctrl-C

start W=sort,teardown RUNS=1
await_guest "$off"
await_guest "$on"
finish 0 "a whole run"
[ "$(cat /tmp/out/*.json | grep -c '"workload"')" = 4 ] || fail "samples are missing"

start W=sort RUNS=2
await_guest "$on"
echo 1 >$MEMCG/cgroup.kill
finish 1 "a guest's death"
