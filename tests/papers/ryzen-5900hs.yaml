description: AMD Ryzen 9 5900HS, the x86 machine of RT-Bench's Table 3
arch: x86_64
clusters:
  cores: {cpus: 0-7}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 512K, line: 64, shared_by: core}
  L3: {size: 16M, line: 64, shared_by: all}
