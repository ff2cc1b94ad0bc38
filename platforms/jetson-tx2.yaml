# This descriptor has not met hardware.
description: NVIDIA Jetson TX2 Developer Kit
arch: aarch64
clocks: hold

# Caches and RAM: Linux's tegra186.dtsi and tegra186-p3310.dtsi. CPU numbers: a TX2's /proc/cpuinfo in
# sbc-bench's collection. Some power modes keep the Denver cores offline.
memory: 8G
clusters:
  a57:
    cpus: 0,3-5
    core: Cortex-A57
    caches:
      L1: {size: 32K, line: 64, shared_by: core}
  denver:
    cpus: 1-2
    core: Denver
    caches:
      L1: {size: 64K, line: 64, shared_by: core}
caches:
  L2: {size: 2M, line: 64, ways: 16, shared_by: cluster}

devices:
  cuda:0: {description: the integrated GPU}
  encoder:
    description: the video encoder and the scaler before it, through GStreamer
    command: >-
      exec gst-launch-1.0 videotestsrc pattern=black ! video/x-raw,width=320,height=180 ! nvvidconv
      ! 'video/x-raw(memory:NVMM),width=3840,height=2160' ! nvv4l2h264enc ! fakesink
    ready: New clock
    settle: 1 s
