# This descriptor has not met hardware.
description: Boards with a Rockchip RK3588
arch: aarch64
clocks: hold

# Linux's rk3588-base.dtsi; the L3's size is from the Firefly ITX-3588J's tree. CPU numbers: an RK3588's
# /proc/cpuinfo in sbc-bench's collection. Boards differ in their RAM.
clusters:
  little:
    cpus: 0-3
    core: Cortex-A55
    caches:
      L1: {size: 32K, line: 64, shared_by: core}
      L2: {size: 128K, line: 64, shared_by: core}
  big:
    cpus: 4-7
    core: Cortex-A76
    caches:
      L1: {size: 64K, line: 64, shared_by: core}
      L2: {size: 512K, line: 64, shared_by: core}
caches:
  L3: {size: 3M, line: 64, ways: 12, shared_by: all}
