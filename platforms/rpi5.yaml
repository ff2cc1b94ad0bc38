# This descriptor has not met hardware.
description: Raspberry Pi 5 (BCM2712)
arch: aarch64
clocks: hold

# Linux's bcm2712.dtsi. Boards differ in their RAM.
clusters:
  a76: {cpus: 0-3, core: Cortex-A76}
caches:
  L1: {size: 64K, line: 64, ways: 4, shared_by: core}
  L2: {size: 512K, line: 64, ways: 8, shared_by: core}
  L3: {size: 2M, line: 64, ways: 16, shared_by: all}

# From Found-DRAM-BankMap.md of DRAMA++ (CSL-KU/drama-pp, March 2026), which gives it for a board of 4 GB with the
# firmware's default SDRAM_BANKLOW=1. For SDRAM_BANKLOW=4 it gives [12, 13, 14, 31].
banks: {map: [12, 30, 31, 32]}
