# This descriptor has not met hardware.
description: AMD ZCU102 (Zynq UltraScale+ XCZU9EG)
arch: aarch64
clocks: hold

# CPUs and RAM: the board's device tree. L1: AMD's UG1273, which gives 32 KB where the MEMSCOPE paper
# has both 32 and 64. L2: AMD's UG1085. Lines: the paper, section IV-A.
memory: 4G
clusters:
  a53: {cpus: 0-3, core: Cortex-A53}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 1M, line: 64, ways: 16, shared_by: all}

# Sizes: the paper. Addresses: the device tree in the original module's README.
pools:
  ocm: {kind: sram, base: 0xfffc0000, size: 128K}
  bram:
    kind: sram
    base: 0xa0000000
    size: 1M
    needs: a bitstream with block RAM at this address; without it, an access can hang the board
  dram: {kind: dram, base: 0x10000000, size: 256M}
  pl-dram:
    kind: dram
    base: 0x500000000
    size: 256M
    needs: a bitstream with the PL's DRAM controller at this address; without it, an access can hang the board
  # Its address and size are the hypervisor's choice; this size only serves `campaign check`.
  pvtpool:
    kind: partition
    size: 256M
    needs: a hypervisor that maps the range to cache colours of its own

# Trusted Firmware-A's platform_def.h puts BL31 at 0xfffea000, in the upper half of the on-chip memory.
firmware:
  secure-monitor: {base: 0xfffe0000, size: 128K}

# PetaLinux's boot.scr is run at 0x20000000 and loads image.ub at 0x10000000; U-Boot refuses to load into a
# range that its tree reserves. A board that boots with `dram` there keeps it; others are advised another place.
boot_loader:
  image: {base: 0x10000000, size: 257M}

# The L2 is the last cache, so what it refills and writes back is the memory's traffic.
regulator:
  reads: {event: l2d_cache_refill, bytes: 64}
  writes: {event: l2d_cache_wb, bytes: 64}

# The SoC has sixteen channels. Linux shows those that the device tree enables.
devices:
  dma:any: {description: a channel of the full-power or the low-power domain}
