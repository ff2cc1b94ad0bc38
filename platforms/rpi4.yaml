# This descriptor has not met hardware.
description: Raspberry Pi 4 B (BCM2711), 64-bit kernel
arch: aarch64
clocks: hold

# Linux's bcm2711.dtsi. Boards differ in their RAM.
clusters:
  a72: {cpus: 0-3, core: Cortex-A72}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 1M, line: 64, ways: 16, shared_by: all}

# From Found-DRAM-BankMap.md of DRAMA++ (CSL-KU/drama-pp, March 2026), which found it on a board of 2 GB.
banks: {map: [12, 13, 14]}

# The L2 is the last cache, so what it refills and writes back is the memory's traffic.
regulator:
  reads: {event: l2d_cache_refill, bytes: 64}
  writes: {event: l2d_cache_wb, bytes: 64}
