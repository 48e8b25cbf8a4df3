# SPDX-License-Identifier: GPL-2.0-only
#
# Example alerts for Prometheus, on the metrics of kvm_mem(8).
groups:
  - name: kvm_mem
    rules:
      - alert: VMWaitsForMemory
        expr: rate(kvm_mem_stalled_seconds_total[15m]) > 0.05
        for: 15m
        annotations:
          summary: "{{ $labels.name }} waits for memory over 5% of the time"
          description: Raise its limits or its floor, or move VMs off the host.

      - alert: VMThrashes
        expr: kvm_mem_thrashing == 1
        for: 15m
        annotations:
          summary: "{{ $labels.name }} is being paged both in and out"
          description: Run "kvm_mem status" to see which limit it is at.

      - alert: VMRunsOutOfSwap
        expr: kvm_mem_swap_limited == 1 and kvm_mem_swapped_bytes > 0
        for: 15m
        annotations:
          summary: "{{ $labels.name }} has nearly run out of swap"
          description: Raise its memory.swap.max, or add swap to the host.

      - alert: ReclaimKeepsBackingOff
        expr: kvm_mem_backing_off == 1
        for: 3h
        annotations:
          summary: "{{ $labels.name }} keeps needing what is taken from it"
          description: Raise --idle or --floor, or --exclude the VM.

      - alert: HostStaysShortOfMemory
        expr: kvm_mem_shortfall_bytes > 0
        for: 1h
        annotations:
          summary: "{{ $labels.instance }} cannot get enough idle memory from its VMs"
          description: Move VMs off the host, or lower --available.
