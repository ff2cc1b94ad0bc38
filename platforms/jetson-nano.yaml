# This descriptor has not met hardware.
description: NVIDIA Jetson Nano (Tegra X1)
arch: aarch64
clocks: hold

# CPUs and RAM: Linux's tegra210.dtsi and tegra210-p3450-0000.dts. Caches: the HeSoC-mark paper, by which
# this is the TX2's Cortex-A57 cluster, and Linux's tegra186.dtsi for that cluster.
memory: 4G
clusters:
  a57: {cpus: 0-3, core: Cortex-A57}
caches:
  L1: {size: 32K, line: 64, shared_by: core}
  L2: {size: 2M, line: 64, ways: 16, shared_by: all}

# From Found-DRAM-BankMap.md of DRAMA++ (CSL-KU/drama-pp, March 2026), which found it on a module of 4 GB.
banks:
  map:
    - [13, 19, 20, 21, 24, 25, 26, 28]
    - [10, 12, 14, 16, 17, 21, 25, 27, 28]
    - [10, 16, 17, 18, 22, 23, 27, 29, 30]
    - [10, 11, 13, 15, 16, 20, 22, 24, 25, 29]

# The L2 is the last cache, so what it refills and writes back is the memory's traffic.
regulator:
  reads: {event: l2d_cache_refill, bytes: 64}
  writes: {event: l2d_cache_wb, bytes: 64}

devices:
  cuda:0: {description: the integrated GPU}
  encoder:
    description: the video encoder and the scaler before it, through GStreamer
    command: >-
      exec gst-launch-1.0 videotestsrc pattern=black ! video/x-raw,width=320,height=180 ! nvvidconv
      ! 'video/x-raw(memory:NVMM),width=3840,height=2160' ! nvv4l2h264enc ! fakesink
    ready: New clock
    settle: 1 s
