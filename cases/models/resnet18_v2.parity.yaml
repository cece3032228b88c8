description: ResNet-18 v2 (pre-activation) with seeded weights, on a photo.
inputs:
  x:
    shape: [1, 3, 224, 224]
    image:
      {path: ../images/chelsea.png, resize: crop, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
blocks:
  activate:
    graph: [{op: batch_norm}, {op: relu}]
  branch:
    params: {filters: null, stride: 1}
    graph:
      - {op: conv2d, filters: filters, kernel: 3, stride: stride, padding: 1}
      - {block: activate}
      - {op: conv2d, filters: filters, kernel: 3, padding: 1}
  keep:
    params: {filters: null}
    graph:
      - {block: activate}
      - {block: branch, filters: filters, name: branch}
      - {op: add, inputs: [branch, x]}
  halve:
    params: {filters: null}
    graph:
      - {block: activate, name: active}
      - {block: branch, filters: filters, stride: 2, name: branch}
      - {op: conv2d, filters: filters, kernel: 1, stride: 2, inputs: [active], name: shortcut}
      - {op: add, inputs: [branch, shortcut]}
graph:
  - {op: batch_norm}
  - {op: conv2d, filters: 64, kernel: 7, stride: 2, padding: 3}
  - {block: activate}
  - {op: max_pool, kernel: 3, stride: 2, padding: 1}
  - {block: keep, filters: 64, repeat: 2}
  - {block: halve, filters: 128}
  - {block: keep, filters: 128}
  - {block: halve, filters: 256}
  - {block: keep, filters: 256}
  - {block: halve, filters: 512}
  - {block: keep, filters: 512}
  - {block: activate}
  - {op: global_avg_pool}
  - {op: flatten}
  - {op: dense, units: 1000, bias: true, name: logits}
compare:
  logits: {top_k: 5}
tolerances:
  fp32: {ceiling: {rtol: 1e-4, atol: 1e-4}, reason: Never looser than MXNet's own ResNet-18 test.}
  fp16: {ceiling: {rtol: 1e-1, atol: 1e-2}, reason: Never looser than MXNet's own ResNet-18 test.}
precisions: [fp32, fp16, bf16]
