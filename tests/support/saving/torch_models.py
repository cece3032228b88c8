"""Runs beside PyTorch: modules as users write them. As a script, it saves programs in a folder."""

import dataclasses
import sys

import torch
from torch import nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(8, 8, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(8)
        self.act = nn.ReLU(inplace=True)
        self.mix = nn.Conv2d(8, 8, 1)
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, x):
        return x + self.mix(self.act(self.norm(self.conv(x))))  # the residual sum


def deep():
    stages = nn.Sequential(*(Residual() for _ in range(6)))
    model = nn.Sequential()
    model.add_module("stages", stages)
    model.add_module("drop", nn.Dropout())
    return model, torch.randn(2, 8, 6, 6)


@dataclasses.dataclass
class Answer:
    logits: torch.Tensor
    states: tuple
    loss: None = None


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(30, 8), nn.Linear(8, 3)
        self.tied = nn.Sequential(self.table)  # as Hugging Face ties embeddings

    def forward(self, ids, *, extra, doubled=False):
        hidden = self.table(ids) * extra["mask"][..., None] * (1 + doubled)
        return Answer(self.head(hidden), (hidden, hidden.sum(1)))


def nested():
    ids = torch.arange(10).reshape(2, 5)
    return Nested(), {"ids": ids, "extra": {"mask": torch.ones(2, 5)}, "doubled": True}


class Inexact(nn.Module):
    def forward(self, x):
        return x + torch.finfo(x.dtype).eps * 1e5


def inexact():
    return Inexact(), torch.randn(4, 4)


class CopiedOnce(nn.Module):
    """Any copy but the first gives another result."""

    copies = 0

    def __deepcopy__(self, memo):
        CopiedOnce.copies += 1
        return CopiedOnce() if CopiedOnce.copies == 1 else nn.Identity()

    def forward(self, x):
        return x * 2


def copied_once():
    return CopiedOnce(), torch.randn(2, 4)


def half():
    return nn.Linear(8, 4).to(torch.bfloat16), torch.randn(3, 8, dtype=torch.bfloat16)


def without_inputs():
    return Nested()


def save(folder):
    torch.export.register_dataclass(Answer, serialized_type_name="mine.Answer")
    module, given = nested()
    sizes = {0: torch.export.Dim("batch", max=3), 1: torch.export.Dim("length", min=2, max=9)}
    shapes = {"ids": sizes, "extra": {"mask": sizes}, "doubled": None}
    program = torch.export.export(module, (given.pop("ids"),), given, dynamic_shapes=shapes)
    torch.export.save(program, f"{folder}/nested.pt2")
    stages, x = deep()
    torch.export.save(torch.export.export(stages.eval(), (x,)), f"{folder}/deep.pt2")
    torch.save(module.state_dict(), f"{folder}/weights.pt")


if __name__ == "__main__":
    save(sys.argv[1])
