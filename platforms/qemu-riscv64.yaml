# An emulator shows that the machinery works, and says nothing of speed.
description: Emulated 64-bit RISC-V board, Linux 6.12
arch: riscv64
connect:
  qemu: {debian: riscv64, suite: trixie, kernel: riscv64, cpu: rv64}

memory: 2G
clusters:
  rv64: {cpus: 0-3}
# QEMU models no caches. These are the ZCU102's, so that a campaign's sizes come out as they do there.
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 1M, line: 64, ways: 16, shared_by: all}

# Each becomes a no-map `genpool` node in the board's device tree. RAM starts at 0x80000000.
pools:
  ocm: {kind: sram, base: 0xf4200000, size: 128K}
  bram: {kind: sram, base: 0xf4000000, size: 1M}
  dram: {kind: dram, base: 0xd0000000, size: 256M}
  pl-dram: {kind: dram, base: 0xe0000000, size: 256M}
  pvtpool: {kind: partition, base: 0xf0000000, size: 64M}
