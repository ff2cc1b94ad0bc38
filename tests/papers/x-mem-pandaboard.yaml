description: PandaBoard ES
arch: armv7
memory: 1G
clusters:
  a9: {cpus: 0-1, core: Cortex-A9}
caches:
  L1: {size: 32K, line: 32, shared_by: core}
  L2: {size: 1M, line: 32, shared_by: all}
