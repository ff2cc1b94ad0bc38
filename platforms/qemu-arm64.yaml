# An emulator shows that the machinery works, and says nothing of speed.
description: Emulated Cortex-A53 board with the ZCU102's pools, Linux 6.1
arch: aarch64
connect:
  qemu: {debian: arm64, suite: bookworm, kernel: cloud-arm64, cpu: cortex-a53}

# QEMU models no caches. These are the ZCU102's, so that a campaign's sizes come out as they do there.
memory: 2G
zero_block: 64
clusters:
  a53: {cpus: 0-3, core: Cortex-A53}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 1M, line: 64, ways: 16, shared_by: cluster}

# Each becomes a no-map `genpool` node in the board's device tree. RAM starts at 0x40000000.
pools:
  ocm: {kind: sram, base: 0xb4200000, size: 128K}
  bram: {kind: sram, base: 0xb4000000, size: 1M}
  dram: {kind: dram, base: 0x90000000, size: 256M}
  pl-dram: {kind: dram, base: 0xa0000000, size: 256M}
  pvtpool: {kind: partition, base: 0xb0000000, size: 64M}

# QEMU has no banks. This map is made up, so that campaigns with banks can be tried.
banks: {map: [[13, 17], [14, 18], [15, 19]], pools: [ram, dram]}

# QEMU counts no traffic. Its cycles, one in each ns, stand in for lines of 64 bytes: 64 GB/s is a busy CPU.
regulator:
  reads: {event: cycles, bytes: 64}
  writes: {event: cycles, bytes: 64}
