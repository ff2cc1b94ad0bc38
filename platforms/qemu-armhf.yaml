# An emulator shows that the machinery works, and says nothing of speed.
description: Emulated Cortex-A15 board, 32-bit Linux 6.1
arch: armv7
connect:
  qemu: {debian: armhf, suite: bookworm, kernel: armmp, cpu: cortex-a15}

memory: 2G
clusters:
  a15: {cpus: 0-3, core: Cortex-A15}
# QEMU models no caches. These are the ZCU102's, so that a campaign's sizes come out as they do there.
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 1M, line: 64, ways: 16, shared_by: all}

# No-map `genpool` nodes, small enough to be mapped together in a 32-bit kernel's 240 MiB of vmalloc space.
pools:
  ocm: {kind: sram, base: 0xb4200000, size: 128K}
  bram: {kind: sram, base: 0xb4000000, size: 1M}
  dram: {kind: dram, base: 0x90000000, size: 64M}
  pl-dram: {kind: dram, base: 0xa0000000, size: 64M}
  pvtpool: {kind: partition, base: 0xb0000000, size: 16M}
