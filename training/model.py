"""The network of echocancel/engine/suppress/network.py in PyTorch, and its export."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from echocancel.compiled.dense import MAX_INPUT
from echocancel.compiled.lanes import WIDTH
from echocancel.engine.suppress.features import BAND_FEATURES
from echocancel.engine.suppress.network import (
    CONTEXT_UNITS,
    ENCODER_UNITS,
    HEADS,
    LOCAL_UNITS,
    LSTM_UNITS,
    OUTPUT_MARGIN,
    OUTPUT_SPAN,
    SUMMARY_TILES,
)

from .examples import BANDS

LstmState = tuple[Tensor, Tensor]  # h and c


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Linear(SUMMARY_TILES * WIDTH, ENCODER_UNITS)
        self.lstm = nn.LSTM(ENCODER_UNITS, LSTM_UNITS)
        self.decoder = nn.Linear(LSTM_UNITS, CONTEXT_UNITS * BANDS)
        self.local = nn.Parameter(0.3 * torch.randn(LOCAL_UNITS, BAND_FEATURES + CONTEXT_UNITS))
        self.local_bias = nn.Parameter(torch.zeros(LOCAL_UNITS, BANDS))
        self.head = nn.Parameter(0.2 * torch.randn(HEADS, LOCAL_UNITS))
        self.lstm.get_parameter("bias_ih_l0").data[LSTM_UNITS : 2 * LSTM_UNITS] += 1  # open the forget gate

    def forward(self, inputs: Tensor, state: LstmState) -> tuple[Tensor, LstmState]:
        """From [step, call, input] to the outputs, as [step, call, head, band], before clipping."""
        hidden, state = self.lstm(self.encoder(summarise(inputs)).relu().clamp(max=MAX_INPUT), state)
        return self.apply_heads(inputs, self.decoder(hidden)), state

    @torch.compile
    def apply_heads(self, inputs: Tensor, context: Tensor) -> Tensor:
        features = inputs[..., : BAND_FEATURES * BANDS].reshape(-1, BAND_FEATURES, BANDS).float()
        context = context.reshape(-1, CONTEXT_UNITS, BANDS).float()
        local = self.local_bias + small_matmul(self.local[:, :BAND_FEATURES], features)
        local = local + small_matmul(self.local[:, BAND_FEATURES:], context)
        logits = small_matmul(self.head, local.relu()) + context[:, :HEADS]
        return OUTPUT_SPAN * logits.sigmoid().reshape(*inputs.shape[:2], HEADS, BANDS) - OUTPUT_MARGIN


@torch.compile
def summarise(inputs: Tensor) -> Tensor:
    pairs = torch.unflatten(inputs[..., BANDS:-WIDTH], -1, (-1, 2)).mean(dim=-1)
    return torch.cat([inputs[..., :BANDS], pairs, inputs[..., -WIDTH:]], dim=-1)


def small_matmul(weights: Tensor, values: Tensor) -> Tensor:
    """`weights @ values`, in the form that the compiler fuses; a product of such small matrices is slow."""
    return (weights[:, :, None] * values[:, None]).sum(dim=2)


def export(network: Network, file: Path) -> None:
    """Write the file that `load_weights` reads. The dense layers get 8-bit weights, with a scale for each output."""
    values = {name: value.detach().numpy() for name, value in network.named_parameters()}
    values["lstm.weight"] = np.hstack([values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"]])
    values["lstm.bias"] = values["lstm.bias_ih_l0"] + values["lstm.bias_hh_l0"]
    saved = {name: values[name] for name in ("local", "local_bias", "head")}
    for name in "encoder", "lstm", "decoder":
        scale = abs(values[f"{name}.weight"]).max(axis=1) / 127
        saved[name] = np.rint(values[f"{name}.weight"] / scale[:, None]).astype(np.int8)
        saved[f"{name}_scale"], saved[f"{name}_bias"] = scale, values[f"{name}.bias"]
    np.savez(file, allow_pickle=False, **saved)


def restore(network: Network, file: Path) -> None:
    """The reverse of `export`."""
    with np.load(file) as saved:
        values = {name: saved[name] for name in ("local", "local_bias", "head")}
        for name in "encoder", "lstm", "decoder":
            values[f"{name}.weight"] = saved[name] * saved[f"{name}_scale"][:, None]
            values[f"{name}.bias"] = saved[f"{name}_bias"]
    values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"] = np.hsplit(values.pop("lstm.weight"), [ENCODER_UNITS])
    values["lstm.bias_ih_l0"] = values["lstm.bias_hh_l0"] = values.pop("lstm.bias") / 2
    network.load_state_dict({name: torch.tensor(value) for name, value in values.items()})
