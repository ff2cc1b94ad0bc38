# This descriptor has not met hardware.
description: Arm Juno r0, r1 and r2
arch: aarch64
clocks: hold

# Caches and RAM: Linux's juno.dts, juno-r1.dts, juno-r2.dts and juno-base.dtsi. CPU numbers: LISA's
# juno_r0.py. The big cores are Cortex-A57 on r0 and r1 and Cortex-A72 on r2; the probe tells which.
memory: 8G
clusters:
  little:
    cpus: 0,3-5
    core: Cortex-A53
    caches:
      L2: {size: 1M, line: 64, ways: 16, shared_by: cluster}
  big:
    cpus: 1-2
    core: [Cortex-A57, Cortex-A72]
    caches:
      L2: {size: 2M, line: 64, ways: 16, shared_by: cluster}
caches:
  L1: {size: 32K, line: 64, shared_by: core}

# juno-base.dtsi leaves the last 16 MiB of the first bank to the secure world.
firmware:
  secure-world: {base: 0xff000000, size: 16M}

# The L2 is the last cache, so what it refills and writes back is the memory's traffic.
regulator:
  reads: {event: l2d_cache_refill, bytes: 64}
  writes: {event: l2d_cache_wb, bytes: 64}

# The guest of the MemGuard campaigns. Put these files on the board, or extend this descriptor with yours.
guests:
  linux: {kernel: /boot/Image, initramfs: /root/guest.cpio}
