description: Intel Core i7-3820
arch: x86_64
memory: 16G
clusters:
  cores: {cpus: 0-3}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 256K, line: 64, shared_by: core}
  L3: {size: 10M, line: 64, shared_by: all}
