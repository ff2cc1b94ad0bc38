# An emulator shows that the machinery works, and says nothing of speed.
description: Emulated x86-64 machine on which Linux runs AMD's resctrl, without any effect
arch: x86_64
connect:
  qemu:
    debian: amd64
    # Older kernels have no setcpuid=.
    suite: sid
    kernel: cloud-amd64
    cpus: 2
    memory: 1G
    # QEMU has no resctrl. It ignores the registers, and answers the kernel's questions about them with CPUID's
    # leaf 4. That reads as three ways, limits of up to 500 MB/s, and one group to spare.
    cpu: "qemu64,vendor=AuthenticAMD,level=4,x-vendor-cpuid-only=off"
    # A mount has the kernel patch its own code, which QEMU does not always survive with two CPUs.
    append: tsc=reliable setcpuid=rdt_a,cat_l3,mba

memory: 1G
clusters:
  x86: {cpus: 0-1}
caches:
  L1: {size: 64K, line: 64, shared_by: core}
  L2: {size: 512K, line: 64, shared_by: core}
  L3: {size: 16M, line: 64, shared_by: all}
