"""Runs in a worker: ONNX's reference evaluator as a runtime."""

import onnx
from onnx.reference import ReferenceEvaluator


def versions():
    return {"onnx": onnx.__version__}


class Session:
    def __init__(self, path):
        self.evaluator = ReferenceEvaluator(path)

    def run(self, feeds):
        return dict(zip(self.evaluator.output_names, self.evaluator.run(None, feeds), strict=True))
