# This descriptor has not met hardware.
description: AMD Kria KV260 (K26 module, Zynq UltraScale+)
arch: aarch64
clocks: hold

# CPUs and RAM: Linux's zynqmp.dtsi and zynqmp-sm-k26-revA.dts. Caches: AMD's UG1273 and UG1085.
memory: 4G
clusters:
  a53: {cpus: 0-3, core: Cortex-A53}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 1M, line: 64, ways: 16, shared_by: all}

# The lower half of the on-chip memory, as on the ZCU102, which has the same processing system.
pools:
  ocm: {kind: sram, base: 0xfffc0000, size: 128K}

# The secure monitor: Trusted Firmware-A's platform_def.h. The platform management unit: the K26's tree.
firmware:
  secure-monitor: {base: 0xfffe0000, size: 128K}
  platform-management: {base: 0x7ff00000, size: 1M}

# The L2 is the last cache, so what it refills and writes back is the memory's traffic.
regulator:
  reads: {event: l2d_cache_refill, bytes: 64}
  writes: {event: l2d_cache_wb, bytes: 64}
