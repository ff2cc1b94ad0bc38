# This descriptor has not met hardware.
description: StarFive VisionFive 2 (JH7110)
arch: riscv64
clocks: hold

# Linux's jh7110.dtsi, and a board's /sys among util-linux's test files. Boards differ in their RAM.
clusters:
  u74: {cpus: 0-3, core: U74}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 2M, line: 64, ways: 16, shared_by: all}
