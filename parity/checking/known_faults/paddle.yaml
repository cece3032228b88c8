- id: paddle-gpu-has-no-hopper-kernels
  project: PaddlePaddle
  kind: wrong
  reason: >-
    The wheel has kernels for sm_61 to sm_86 and no PTX. On a newer GPU they do not launch, Paddle
    does not notice, and each op outside an engine leaves its output unwritten.
  versions: paddlepaddle-gpu==2.6.2
  stage: engine
  when: {targets: paddle-trt, capability: ">=9.0", outside: true}
  bound: {max_abs: 50}
