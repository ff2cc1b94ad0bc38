# An emulator shows that the machinery works, and says nothing of speed.
description: Emulated Raspberry Pi 3 with four DMA channels, Linux 6.1
arch: aarch64
connect:
  qemu: {debian: arm64, suite: bookworm, kernel: arm64, cpu: cortex-a53, machine: raspi3b, memory: 1G}

# QEMU models no caches. These are the BCM2837's, as in Linux's bcm2837.dtsi.
zero_block: 64
clusters:
  a53: {cpus: 0-3, core: Cortex-A53}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 512K, line: 64, ways: 16, shared_by: cluster}

# The ZCU102's names, as on the other emulated boards.
pools:
  ocm: {kind: sram, base: 0x29200000, size: 128K}
  bram: {kind: sram, base: 0x29000000, size: 1M}
  dram: {kind: dram, base: 0x20000000, size: 64M}
  pl-dram: {kind: dram, base: 0x24000000, size: 64M}
  pvtpool: {kind: partition, base: 0x28000000, size: 16M}
devices:
  dma:any: {description: the SoC's DMA controller}
