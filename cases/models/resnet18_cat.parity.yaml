description: A pretrained ResNet-18 has to see the cat on every path.
inputs:
  x:
    shape: [1, 3, 224, 224]
    image:
      path: ../images/chelsea.png
      resize: crop
      crop: 0.95
      filter: bicubic
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
weights:  # by Ross Wightman's timm, under Apache-2.0
  huggingface: timm/resnet18.a1_in1k
  revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf
  file: model.safetensors
  rename: {gamma: weight, beta: bias, mean: running_mean, variance: running_var}
blocks:
  keep:
    params: {filters: null}
    graph:
      - {op: conv2d, filters: filters, kernel: 3, padding: 1, name: conv1}
      - {op: batch_norm, name: bn1}
      - {op: relu}
      - {op: conv2d, filters: filters, kernel: 3, padding: 1, name: conv2}
      - {op: batch_norm, name: bn2}
      - {op: add, inputs: [bn2, x]}
      - {op: relu}
  halve:
    params: {filters: null}
    graph:
      - {op: conv2d, filters: filters, kernel: 3, stride: 2, padding: 1, name: conv1}
      - {op: batch_norm, name: bn1}
      - {op: relu}
      - {op: conv2d, filters: filters, kernel: 3, padding: 1, name: conv2}
      - {op: batch_norm, name: bn2}
      - {op: conv2d, filters: filters, kernel: 1, stride: 2, inputs: [x], name: downsample.0}
      - {op: batch_norm, name: downsample.1}
      - {op: add, inputs: [bn2, downsample.1]}
      - {op: relu}
graph:
  - {op: conv2d, filters: 64, kernel: 7, stride: 2, padding: 3, name: conv1}
  - {op: batch_norm, name: bn1}
  - {op: relu}
  - {op: max_pool, kernel: 3, stride: 2, padding: 1}
  - {block: keep, filters: 64, repeat: 2, name: layer1}
  - {block: halve, filters: 128, name: layer2.0}
  - {block: keep, filters: 128, name: layer2.1}
  - {block: halve, filters: 256, name: layer3.0}
  - {block: keep, filters: 256, name: layer3.1}
  - {block: halve, filters: 512, name: layer4.0}
  - {block: keep, filters: 512, name: layer4.1}
  - {op: global_avg_pool}
  - {op: flatten}
  - {op: dense, units: 1000, bias: true, name: fc}
compare:
  fc: {top_k: 5, top_1: [281, 282, 283, 284, 285]}  # ImageNet's five domestic cats
coverage:
  tftrt: {engines: 2, outside: [MaxPool]}  # TF-TRT takes no pool with explicit padding
calibration: ../images/calibration
precisions: [fp32, tf32, fp16, bf16, int8, fp8]
