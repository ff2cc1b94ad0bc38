# This descriptor has not met hardware.
description: NVIDIA Jetson AGX Xavier
arch: aarch64
clocks: hold

# Linux's tegra194.dtsi; the HeSoC-mark paper gives the same caches. Modules differ in their RAM.
clusters:
  carmel0: {cpus: 0-1, core: Carmel}
  carmel1: {cpus: 2-3, core: Carmel}
  carmel2: {cpus: 4-5, core: Carmel}
  carmel3: {cpus: 6-7, core: Carmel}
caches:
  L1: {size: 64K, line: 64, shared_by: core}
  L2: {size: 2M, line: 64, ways: 16, shared_by: cluster}
  L3: {size: 4M, line: 64, ways: 16, shared_by: all}

# These commands need JetPack's TensorRT samples, VPI's Python binding and GStreamer.
devices:
  cuda:0: {description: the integrated GPU}
  dla0:
    description: the first deep-learning accelerator, running ResNet-50 through TensorRT
    command: >-
      trtexec=/usr/src/tensorrt/bin/trtexec;
      test -s dla0.plan || $trtexec --onnx=/usr/src/tensorrt/data/resnet50/ResNet50.onnx --fp16 --useDLACore=0
      --allowGPUFallback --saveEngine=dla0.plan >/dev/null;
      exec $trtexec --loadEngine=dla0.plan --useDLACore=0 --duration=86400
    ready: Starting inference
    settle: 1 s
    timeout: 20 min
  dla1:
    description: the second one
    command: >-
      trtexec=/usr/src/tensorrt/bin/trtexec;
      test -s dla1.plan || $trtexec --onnx=/usr/src/tensorrt/data/resnet50/ResNet50.onnx --fp16 --useDLACore=1
      --allowGPUFallback --saveEngine=dla1.plan >/dev/null;
      exec $trtexec --loadEngine=dla1.plan --useDLACore=1 --duration=86400
    ready: Starting inference
    settle: 1 s
    timeout: 20 min
  pva:
    description: the vision accelerator, blurring 3200 × 2400 pixels of 16 bits through VPI
    command: |
      exec python3 -uc '
      import itertools, vpi
      source, blurred = (vpi.Image((3200, 2400), vpi.Format.U16) for _ in range(2))
      for turn in itertools.count():
          for _ in range(8):
              source.gaussian_filter(5, 1.7, border=vpi.Border.ZERO, backend=vpi.Backend.PVA, out=blurred)
          vpi.Stream.default.sync()
          if not turn:
              print("blurring")
      '
    ready: blurring
  encoder:
    description: the video encoder and the scaler before it, through GStreamer
    command: >-
      exec gst-launch-1.0 videotestsrc pattern=black ! video/x-raw,width=320,height=180 ! nvvidconv
      ! 'video/x-raw(memory:NVMM),width=3840,height=2160' ! nvv4l2h264enc ! fakesink
    ready: New clock
    settle: 1 s
