# The pinned environments. A role (a framework or a target) uses the preset of its own name,
# except `tensorrt`, whose default depends on the GPU, and `onnxruntime`, which runs on the
# harness's own Python.

tensorflow:
  python: "3.11"
  packages: [tensorflow-cpu==2.22.0, tf2onnx==1.17.0, onnx==1.24.0, numpy==2.4.6]

mxnet:  # does not import on Python 3.12 or NumPy 2; the installed onnx sets the opset (17)
  python: "3.10"
  packages: [mxnet==1.9.1, numpy==1.23.5, onnx==1.12.0, protobuf==3.20.1]

paddle:  # paddle2onnx has no wheel for Python 3.13
  python: "3.11"
  packages: [paddlepaddle==3.3.1, paddle2onnx==2.1.0, onnx==1.17.0, numpy==2.4.6, setuptools]

pytorch:  # the build for the CPU, where one can be had
  python: "3.11"
  packages: [torch==2.13.0, onnxscript==0.7.2, onnx-ir==1.2.0, onnx==1.24.0, numpy==2.4.6]

onnxruntime:
  python: "3.11"
  packages: [onnxruntime==1.32.0, numpy==2.4.6]

onnxruntime-py310:  # the last release for Python 3.10; runs MXNet's exports in reproducers
  python: "3.10"
  packages: [onnxruntime==1.23.2, numpy==1.23.5]

litert:  # runs the file; the tensorflow environment converts it
  python: "3.11"
  packages: [ai-edge-litert==2.4.1, numpy==2.4.6]

tensorrt-11:  # CUDA 13: driver 580 or later
  python: "3.11"
  packages: [tensorrt-cu13==11.4.0.106, cuda-bindings==13.*, numpy==2.4.6]

tensorrt-11-cuda12:
  python: "3.11"
  packages: [tensorrt-cu12==11.4.0.106, cuda-bindings==12.*, numpy==2.4.6]

tensorrt-10:
  python: "3.11"
  packages: [tensorrt-cu12==10.16.1.11, cuda-bindings==12.*, numpy==2.4.6]

tensorrt-8.6:
  python: "3.10"
  packages:
    - tensorrt==8.6.0
    - nvidia-cudnn-cu12==8.9.*
    - cuda-bindings==12.*
    - numpy==1.23.5

tensorrt-8.5:
  python: "3.10"
  packages:
    - tensorrt==8.5.3.1
    - nvidia-cublas-cu11==11.11.3.6
    - nvidia-cudnn-cu11==8.7.0.84
    - nvidia-cuda-runtime-cu11==11.8.89
    - cuda-bindings==12.*
    - numpy==1.23.5

tensorrt-rtx:  # 1.7 refuses to load engines on Hopper
  python: "3.11"
  packages: [tensorrt-rtx==1.6.1.120, cuda-bindings==13.*, numpy==2.4.6]

# TensorRT inside the frameworks. Each environment also runs its framework's native side.

tftrt:  # the last release whose wheels match a TensorRT on PyPI; TF-TRT is gone from 2.18
  python: "3.10"
  packages:
    - tensorflow==2.14.1
    - tensorrt==8.5.3.1
    - nvidia-cublas-cu11==11.11.3.6
    - nvidia-cuda-cupti-cu11==11.8.87
    - nvidia-cuda-nvcc-cu11==11.8.89
    - nvidia-cuda-nvrtc-cu11==11.8.89
    - nvidia-cuda-runtime-cu11==11.8.89
    - nvidia-cudnn-cu11==8.7.0.84
    - nvidia-cufft-cu11==10.9.0.58
    - nvidia-curand-cu11==10.3.0.86
    - nvidia-cusolver-cu11==11.4.1.48
    - nvidia-cusparse-cu11==11.7.5.86
    - tf2onnx==1.16.1
    - onnx==1.16.2
    - numpy==1.23.5

paddle-trt:  # PyPI has no GPU wheel of 3.x
  python: "3.10"
  packages:
    - paddlepaddle-gpu==2.6.2
    - tensorrt==8.5.3.1
    - nvidia-cublas-cu11==11.11.3.6
    - nvidia-cuda-nvrtc-cu11==11.8.89
    - nvidia-cuda-runtime-cu11==11.8.89
    - nvidia-cudnn-cu11==8.7.0.84
    - nvidia-curand-cu11==10.3.0.86
    - nvidia-cusolver-cu11==11.4.1.48
    - paddle2onnx==1.3.1
    - onnx==1.16.2
    - numpy==1.23.5
    - setuptools

torch-tensorrt:  # on TensorRT-RTX; CUDA 13: driver 580 or later
  python: "3.12"
  packages:
    - torch==2.11.0
    - torch-tensorrt-rtx==2.11.0
    - tensorrt-rtx==1.4.0.76
    - dllist==2.0.0
    - onnxscript==0.7.2
    - onnx-ir==1.0.0
    - onnx==1.23.1
    - numpy==2.5.2

mxnet-gpu:
  python: "3.10"
  packages:
    - mxnet-cu117==1.9.1
    - nvidia-cublas-cu11==11.11.3.6
    - nvidia-cuda-nvrtc-cu11==11.8.89
    - nvidia-cuda-runtime-cu11==11.8.89
    - nvidia-cudnn-cu11==8.7.0.84
    - nvidia-cufft-cu11==10.9.0.58
    - nvidia-curand-cu11==10.3.0.86
    - nvidia-cusolver-cu11==11.4.1.48
    - nvidia-nccl-cu11==2.16.5
    - nvidia-nvtx-cu11==11.8.86
    - numpy==1.23.5
    - onnx==1.12.0
    - protobuf==3.20.1
