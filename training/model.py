"""The network of echocancel/suppress/network.py in PyTorch, and its export."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from echocancel.compiled.lanes import WIDTH
from echocancel.engine.suppress.features import KINDS
from echocancel.engine.suppress.network import CONTEXT, ENCODED, HEADS, HIDDEN, LOCAL, SUMMARY_TILES

from .examples import BANDS

Memory = tuple[Tensor, Tensor]


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Linear(SUMMARY_TILES * WIDTH, ENCODED)
        self.lstm = nn.LSTM(ENCODED, HIDDEN)
        self.decoder = nn.Linear(HIDDEN, CONTEXT * BANDS)
        self.local = nn.Parameter(0.3 * torch.randn(LOCAL, KINDS + CONTEXT))
        self.local_bias = nn.Parameter(torch.zeros(LOCAL, BANDS))
        self.head = nn.Parameter(0.2 * torch.randn(HEADS, LOCAL))
        self.lstm.get_parameter("bias_ih_l0").data[HIDDEN : 2 * HIDDEN] += 1  # remember, to begin with

    def forward(self, inputs: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """From [step, call, input] to the answers, as [step, call, head, band], before clipping."""
        hidden, memory = self.lstm(self.encoder(summarise(inputs)).relu().clamp(max=15), memory)
        return self.refine(inputs, self.decoder(hidden)), memory

    @torch.compile
    def refine(self, inputs: Tensor, context: Tensor) -> Tensor:
        features = inputs[..., : KINDS * BANDS].reshape(-1, KINDS, BANDS).float()
        context = context.reshape(-1, CONTEXT, BANDS).float()
        local = self.local_bias + weighed(self.local[:, :KINDS], features) + weighed(self.local[:, KINDS:], context)
        logits = weighed(self.head, local.relu()) + context[:, :HEADS]
        return 1.04 * logits.sigmoid().reshape(*inputs.shape[:2], HEADS, BANDS) - 0.02


@torch.compile
def summarise(inputs: Tensor) -> Tensor:
    pairs = inputs[..., BANDS:-WIDTH].unflatten(-1, (-1, 2)).mean(dim=-1)
    return torch.cat([inputs[..., :BANDS], pairs, inputs[..., -WIDTH:]], dim=-1)


def weighed(weights: Tensor, values: Tensor) -> Tensor:
    """`weights @ values`, in the form that the compiler fuses; a product of such small matrices is slow."""
    return (weights[:, :, None] * values[:, None]).sum(dim=2)


def export(network: Network, file: Path) -> None:
    values = {name: value.detach().numpy() for name, value in network.named_parameters()}
    values["lstm.weight"] = np.hstack([values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"]])
    values["lstm.bias"] = values["lstm.bias_ih_l0"] + values["lstm.bias_hh_l0"]
    saved = {name: values[name] for name in ("local", "local_bias", "head")}
    for name in "encoder", "lstm", "decoder":
        scale = abs(values[f"{name}.weight"]).max(axis=1) / 127
        saved[name] = np.rint(values[f"{name}.weight"] / scale[:, None]).astype(np.int8)
        saved[f"{name}_scale"], saved[f"{name}_bias"] = scale, values[f"{name}.bias"]
    np.savez(file, allow_pickle=False, **saved)
