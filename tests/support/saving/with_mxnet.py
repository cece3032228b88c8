"""Writes MXNet models as its users do. Run by the mxnet environment's Python."""

import os
import sys

import mxnet as mx
from mxnet import sym
from mxnet.gluon import nn

os.chdir(sys.argv[1])
mx.random.seed(1)
x = sym.var("data")


def save(name, symbol, shape):
    shapes, _, states = symbol.infer_shape(data=shape)
    arguments = {
        key: mx.nd.random.normal(0, 0.5, size)
        for key, size in zip(symbol.list_arguments(), shapes, strict=True)
        if key not in ("data", "softmax_label")
    }
    auxiliary = {
        key: mx.nd.random.uniform(0.5, 1.5, size)
        for key, size in zip(symbol.list_auxiliary_states(), states, strict=True)
    }
    mx.model.save_checkpoint(name, 7, symbol, arguments, auxiliary)


net = nn.HybridSequential()
net.add(nn.Conv2D(8, 3), nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D(), nn.Dense(5))
net.initialize(mx.init.Xavier())
net.hybridize()
net(mx.nd.ones((1, 3, 12, 10)))
net.export("clean")

head = sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=5), name="softmax")
save("loss_head", head, (2, 6))
save("embedding", sym.Embedding(x, input_dim=11, output_dim=4), (2, 6))

window = {"kernel": (2, 2), "stride": (2, 2), "pad": (1, 1), "pooling_convention": "full"}
save("fix_gamma", sym.BatchNorm(x), (2, 3, 4, 4))
average = {"pool_type": "avg", "kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)}
save("avg_pool", sym.Pooling(x, **average, count_include_pad=None), (1, 2, 6, 6))
save("avg_pool_plain", sym.Pooling(x, **average), (1, 2, 6, 6))
save("max_ceil", sym.Pooling(x, pool_type="max", **window), (1, 2, 5, 5))
save("avg_ceil", sym.Pooling(x, pool_type="avg", **window), (1, 2, 5, 5))
save("deconvolution", sym.Deconvolution(x, kernel=(3, 3), num_filter=2), (1, 2, 5, 5))
