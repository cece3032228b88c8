description: >-
  The whole of YOLOv4 at 416x416 with seeded weights: CSPDarknet53 with mish, SPP, PAN, and the
  three raw outputs for 80 classes.
profiles: nightly
layout: NHWC
vary:
  N: {min: 1, max: 2, example: 2}
inputs:
  x:
    shape: [N, 416, 416, 3]
    image:
      path: [../images/chelsea.png, ../images/calibration/rocket.jpg]
      resize: letterbox
      mean: 0.5
      std: 0.25
# The gains make up for what the activations take away. Without them the outputs would hardly
# depend on the image, and an engine that ignored it would pass.
blocks:
  mished:
    params: {filters: null, kernel: 1, stride: 1, padding: same, gain: 1.33}
    graph:
      - {op: conv2d, filters: filters, kernel: kernel, stride: stride, padding: padding, gain: gain}
      - {op: batch_norm}
      - {op: mish}
  leaky:
    params: {filters: null, kernel: 1, stride: 1, padding: same}
    graph:
      - {op: conv2d, filters: filters, kernel: kernel, stride: stride, padding: padding, gain: 1.33}
      - {op: batch_norm}
      - {op: leaky_relu}
  residual:
    params: {narrow: null, filters: null}
    graph:
      - {block: mished, filters: narrow}
      - {block: mished, filters: filters, kernel: 3, gain: 0.2, name: branch}
      - {op: add, inputs: [x, branch]}
  five:
    params: {filters: null, wide: null}
    graph:
      - {block: leaky, filters: filters}
      - {block: leaky, filters: wide, kernel: 3}
      - {block: leaky, filters: filters}
      - {block: leaky, filters: wide, kernel: 3}
      - {block: leaky, filters: filters}
  # A cross-stage partial stage is `enter`, its residual blocks on the second half, and `leave`.
  enter:
    params: {filters: null}
    graph:
      - {block: mished, filters: filters, kernel: 3, stride: 2, padding: [1, 0, 1, 0]}
  leave:
    inputs: [x, entered]
    params: {half: null, filters: null}
    graph:
      - {block: mished, filters: half, name: deep}
      - {block: mished, filters: half, inputs: [entered], name: route}
      - {op: concat, axis: 3, inputs: [deep, route]}
      - {block: mished, filters: filters}
  up:
    inputs: [x, side]
    params: {filters: null, wide: null}
    graph:
      - {block: leaky, filters: filters}
      - {op: upsample, name: upsampled}
      - {block: leaky, filters: filters, inputs: [side], name: lateral}
      - {op: concat, axis: 3, inputs: [lateral, upsampled]}
      - {block: five, filters: filters, wide: wide}
  down:
    inputs: [x, side]
    params: {filters: null, wide: null}
    graph:
      - {block: leaky, filters: filters, kernel: 3, stride: 2, padding: [1, 0, 1, 0], name: halved}
      - {op: concat, axis: 3, inputs: [halved, side]}
      - {block: five, filters: filters, wide: wide}
  head:
    params: {filters: null}
    graph:
      - {block: leaky, filters: filters, kernel: 3}
      - {op: conv2d, filters: 255, kernel: 1, bias: true}
graph:
  - {block: mished, filters: 32, kernel: 3, gain: 1}
  - {block: enter, filters: 64, name: enter1}
  - {block: mished, filters: 64}
  - {block: residual, narrow: 32, filters: 64, name: deep1}
  - {block: leave, half: 64, filters: 64, inputs: [deep1, enter1]}
  - {block: enter, filters: 128, name: enter2}
  - {block: mished, filters: 64}
  - {block: residual, narrow: 64, filters: 64, repeat: 2, name: deep2}
  - {block: leave, half: 64, filters: 128, inputs: [deep2, enter2]}
  - {block: enter, filters: 256, name: enter3}
  - {block: mished, filters: 128}
  - {block: residual, narrow: 128, filters: 128, repeat: 8, name: deep3}
  - {block: leave, half: 128, filters: 256, inputs: [deep3, enter3], name: stage3}
  - {block: enter, filters: 512, name: enter4}
  - {block: mished, filters: 256}
  - {block: residual, narrow: 256, filters: 256, repeat: 8, name: deep4}
  - {block: leave, half: 256, filters: 512, inputs: [deep4, enter4], name: stage4}
  - {block: enter, filters: 1024, name: enter5}
  - {block: mished, filters: 512}
  - {block: residual, narrow: 512, filters: 512, repeat: 4, name: deep5}
  - {block: leave, half: 512, filters: 1024, inputs: [deep5, enter5]}

  - {block: leaky, filters: 512}
  - {block: leaky, filters: 1024, kernel: 3}
  - {block: leaky, filters: 512, name: spp}
  - {op: max_pool, kernel: 13, stride: 1, padding: same, name: spp13}
  - {op: max_pool, kernel: 9, stride: 1, padding: same, inputs: [spp], name: spp9}
  - {op: max_pool, kernel: 5, stride: 1, padding: same, inputs: [spp], name: spp5}
  - {op: concat, axis: 3, inputs: [spp13, spp9, spp5, spp]}
  - {block: leaky, filters: 512}
  - {block: leaky, filters: 1024, kernel: 3}
  - {block: leaky, filters: 512, name: top}

  - {block: up, filters: 256, wide: 512, inputs: [top, stage4], name: middle}
  - {block: up, filters: 128, wide: 256, inputs: [middle, stage3], name: pan3}
  - {block: head, filters: 256, name: small}
  - {block: down, filters: 256, wide: 512, inputs: [pan3, middle], name: pan4}
  - {block: head, filters: 512, name: medium}
  - {block: down, filters: 512, wide: 1024, inputs: [pan4, top]}
  - {block: head, filters: 1024, name: large}
outputs: [small, medium, large]
coverage:
  tftrt: {engines: 1, outside: []}
calibration: ../images/calibration.txt
frameworks: tensorflow
precisions: [fp32, fp16, int8]
examples: 1
checks: [repeat, rows, alone]  # the others would each build it once more
known_faults:
  - id: calibrated-yolov4-drifts-from-its-simulation
    reason: >-
      Over 110 int8 layers, rounding alone takes a few elements beyond the ceiling. Only blocks could
      show that each layer is right, and the calibrator variant has none.
    versions: tensorrt>=8.5,<8.6
    stage: convert
    when: {targets: tensorrt, precisions: int8, variants: calibrator, node: conv2d}
    sometimes: true
    bound: {wrong: values, limit: 0.1}
