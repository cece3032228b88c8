# How far a result may be from the one it is checked against. docs/tolerances.md derives the rows.
#
#   noise      the worst element may be off by this many times the worst emulated rounding error
#   noise_rms  the root-mean-square error may be this many times the emulated one
#   floor      always allowed, as a share of the output's largest (or root-mean-square) value
#   ceiling    never exceeded: rtol * |wanted| + atol, where `relative` multiplies atol by the
#              output's root-mean-square value if that is above 1
#   loss       the relative L2 distance that quantisation may put between engine and native

precisions:
  fp32: {noise: 4, noise_rms: 3, floor: 1e-6, ceiling: {rtol: 1e-4, atol: 1e-4, relative: true}}
  tf32: {noise: 3, noise_rms: 2, floor: 1e-6, ceiling: {rtol: 0.05, atol: 0.05, relative: true}}
  fp16: {noise: 3, noise_rms: 2, floor: 5e-4, ceiling: {rtol: 0.05, atol: 0.05, relative: true}}
  bf16: {noise: 3, noise_rms: 2, floor: 4e-3, ceiling: {rtol: 0.25, atol: 0.25, relative: true}}
  int8:
    {noise: 3, noise_rms: 2, floor: 1e-5, ceiling: {rtol: 0.25, atol: 0.25, relative: true}, loss: 0.1}
  fp8:
    {noise: 3, noise_rms: 2, floor: 1e-5, ceiling: {rtol: 0.5, atol: 0.5, relative: true}, loss: 0.2}
  fp4:
    {noise: 3, noise_rms: 2, floor: 1e-5, ceiling: {rtol: 1, atol: 1, relative: true}, loss: 0.3}

# The fixed rules of other projects, for those who want to keep theirs.
peers:
  polygraphy:
    fp32: &polygraphy {rtol: 1e-5, atol: 1e-5, either: true}
    tf32: *polygraphy
    fp16: *polygraphy
    bf16: *polygraphy
    int8: *polygraphy
    fp8: *polygraphy
  tf-trt:
    fp32: {rtol: 1e-5, atol: 1e-5}
    fp16: {rtol: 1e-2, atol: 2e-2}
    int8: {rtol: 1e-1, atol: 3e-1}
  paddle:
    fp32: {rtol: 1e-8, atol: 1e-5}
    fp16: {rtol: 1e-3, atol: 1e-3}
    int8: {rtol: 1e-2, atol: 1e-2}
  mxnet:
    fp32: {rtol: 1e-4, atol: 1e-4}
    fp16: {rtol: 1e-1, atol: 1e-2}
  torch-tensorrt:
    fp32: {rtol: 5e-3, atol: 5e-3}
    fp16: {rtol: 5e-3, atol: 5e-3}
  torch-tensorrt-cosine:
    fp32: &cosine {cosine: 0.99}
    tf32: *cosine
    fp16: *cosine
    bf16: *cosine
    int8: *cosine
    fp8: *cosine
