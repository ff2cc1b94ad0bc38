# Two cores of each of the paper's twelve.
description: Two Intel Xeon E5-2600 v3 at 1333 MT/s, nominal timings
arch: x86_64
memory: 128G
clusters:
  first: {cpus: 0-1}
  second: {cpus: 2-3}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 256K, line: 64, shared_by: core}
  L3: {size: 30M, line: 64, shared_by: cluster}
nodes:
  node0: {kind: dram}
  node1: {kind: dram}
