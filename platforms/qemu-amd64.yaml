# An emulator shows that the machinery works, and says nothing of speed.
description: Emulated x86-64 machine with AVX2 and memmap= pools, Linux 6.12
arch: x86_64
connect:
  qemu:
    debian: amd64
    suite: bookworm
    kernel: 6.12-cloud-amd64
    cpu: "Haswell-v4,+clflushopt,l3-cache=off,check=off"
    # Else the kernel changes its clock in mid-run by patching its own code, which QEMU does not always survive.
    append: tsc=reliable

memory: 2G
clusters:
  x86: {cpus: 0-3}
# What the emulated CPU reports. QEMU models no caches; without its 16 MiB L3, campaigns use smaller buffers.
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 4M, line: 64, ways: 16, shared_by: core}

# Each becomes a memmap= argument of the kernel.
pools:
  ocm: {kind: sram, base: 0x64200000, size: 128K}
  bram: {kind: sram, base: 0x64000000, size: 1M}
  dram: {kind: dram, base: 0x40000000, size: 256M}
  pl-dram: {kind: dram, base: 0x50000000, size: 256M}
  pvtpool: {kind: partition, base: 0x60000000, size: 64M}
