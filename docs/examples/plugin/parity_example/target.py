"""The harness's side of the target."""

from parity.targets.base import Engine, Runtime, Target

WORKER = "parity_example.evaluator"


class Evaluator(Target):
    def __init__(self, spec, pool, chosen):
        super().__init__(spec, pool.get(spec.name, chosen, WORKER))
        version = self.versions["onnx"]
        self.runtime = Runtime(package="onnx", version=version, device="cpu", validated=False)

    def build(self, request):
        return Session(self.environment.worker.create(f"{WORKER}:Session", path=str(request.onnx)))


class Session(Engine):
    def __init__(self, remote):
        self.remote = remote

    def run(self, feeds):
        return self.remote.call("run", feeds=feeds)

    def close(self):
        self.remote.close()
