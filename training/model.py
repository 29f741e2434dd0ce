"""The network of echocancel/engine/suppress/network.py in PyTorch, and its export.

In the layers that work on each band, values are [unit, step, call, band].
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from echocancel.compiled.dense import MAX_INPUT
from echocancel.compiled.lanes import WIDTH
from echocancel.engine.suppress.bands import BANDS
from echocancel.engine.suppress.features import BAND_FEATURES
from echocancel.engine.suppress.network import HEADS, OUTPUT_MARGIN, OUTPUT_SPAN
from echocancel.engine.suppress.weights import DENSE_LAYERS, SUMMARY_POOL, SUMMARY_TILES, Shape, check_shape, shape_of

State = tuple[Tensor, Tensor, Tensor]  # h and c as [1, call, unit], and the means as [block, unit, call, band]
FIRST_RATE_LOGITS = -4, 0.5  # the means start with memories from half a second to two steps


class BandLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, gain: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(gain * inputs**-0.5 * torch.randn(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs, BANDS))

    def forward(self, *parts: Tensor) -> Tensor:
        inputs = torch.cat(parts)
        products = (self.weight.to(inputs.dtype) @ inputs.flatten(1)).unflatten(1, inputs.shape[1:])
        return products + self.bias.to(inputs.dtype)[:, None, None]


class Block(nn.Module):
    def __init__(self, units: int, distance: int) -> None:
        super().__init__()
        self.across, self.merge = BandLayer(3 * units, units, 1.4), BandLayer(2 * units, units, 0.4)
        self.rate_logits, self.distance = nn.Parameter(torch.linspace(*FIRST_RATE_LOGITS, units)), distance

    def forward(self, units: Tensor, last_means: Tensor) -> tuple[Tensor, Tensor]:
        padded = nn.functional.pad(units, (self.distance, self.distance))
        y = self.across(padded[..., :BANDS], units, padded[..., -BANDS:]).relu()
        means = running_means(y, last_means, self.rate_logits.sigmoid())
        return (units + self.merge(y, means)).relu(), means[:, -1].float()


def running_means(values: Tensor, last: Tensor, rates: Tensor) -> Tensor:
    """Eq. (6) for all steps at once, as a product with a triangular matrix."""
    steps, rates = torch.arange(values.shape[1], device=values.device), rates[:, None, None]
    weights = (rates * (1 - rates) ** (steps[:, None] - steps).abs()).tril().to(values.dtype)
    from_last = weights[:, :, :1, None] * (last * (1 - rates) / rates)[:, None]
    return (weights @ values.flatten(2)).view_as(values) + from_last.to(values.dtype)


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = check_shape(shape)
        self.encoder = nn.Linear(SUMMARY_TILES * WIDTH, shape.encoder_units)
        self.lstm = nn.LSTM(shape.encoder_units, shape.lstm_units)
        self.decoder = nn.Linear(shape.lstm_units, shape.context_units * BANDS)
        self.local = BandLayer(BAND_FEATURES + shape.context_units, shape.band_units, 1.3)
        self.blocks = nn.ModuleList(Block(shape.band_units, 2**k) for k in range(shape.blocks))
        self.head = BandLayer(shape.band_units, HEADS, 0.5)
        self.lstm.get_parameter("bias_ih_l0").data[shape.lstm_units : 2 * shape.lstm_units] += 1  # the forget gate

    def first_state(self, calls: int) -> State:
        zeros, shape = self.decoder.bias.new_zeros, self.shape
        return *zeros(2, 1, calls, shape.lstm_units), zeros(shape.blocks, shape.band_units, calls, BANDS)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """From [step, call, input] to the outputs, as [step, call, head, band], before clipping.

        The layers on bands, which take most of the memory, work in the precision of `inputs`.
        """
        hidden, lstm_state = self.lstm(self.encoder(summarise(inputs)).relu().clamp(max=MAX_INPUT), state[:2])
        outputs, means = self.apply_to_bands(inputs, self.decoder(hidden), state[2])
        return outputs, (*lstm_state, means)

    def apply_to_bands(self, inputs: Tensor, context: Tensor, last_means: Tensor) -> tuple[Tensor, Tensor]:
        features, context = (x.unflatten(2, (-1, BANDS)).movedim(2, 0) for x in (inputs[..., :-WIDTH], context))
        units, means = self.local(features, context.to(inputs.dtype)).relu(), torch.empty_like(last_means)
        for k, block in enumerate(self.blocks):
            units, means[k] = block(units, last_means[k])
        logits = self.head(units) + context[:HEADS]
        return OUTPUT_SPAN * logits.sigmoid().movedim(0, 2) - OUTPUT_MARGIN, means


def summarise(inputs: Tensor) -> Tensor:
    means = inputs[..., :-WIDTH].unflatten(-1, (-1, SUMMARY_POOL)).mean(dim=-1, dtype=torch.float32)
    return torch.cat([inputs[..., :BANDS], means, inputs[..., -WIDTH:]], dim=-1)


def mix_in(network: Network, earlier: Network, share: float) -> None:
    """Move back towards the weights that the training began from. The mean of the two does better on real devices."""
    for value, earlier_value in zip(network.parameters(), earlier.parameters(), strict=True):
        value.data.lerp_(earlier_value.data, share)


def export(network: Network, file: Path) -> None:
    """Write the file that `load_weights` reads. The dense layers get 8-bit weights, with a scale for each output."""
    values = {name: value.detach().cpu().numpy() for name, value in network.named_parameters()}
    values["lstm.weight"] = np.hstack([values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"]])
    values["lstm.bias"] = values["lstm.bias_ih_l0"] + values["lstm.bias_hh_l0"]

    def of_blocks(name: str) -> np.ndarray:
        return np.array([values[f"blocks.{k}.{name}"] for k in range(network.shape.blocks)])

    saved = {"rates": 1 / (1 + np.exp(-of_blocks("rate_logits")))}
    for name, find in ("local", values.get), ("head", values.get), ("across", of_blocks), ("merge", of_blocks):
        saved[name], saved[f"{name}_bias"] = find(f"{name}.weight"), find(f"{name}.bias")
    for name in DENSE_LAYERS:
        scale = abs(values[f"{name}.weight"]).max(axis=1) / 127
        saved[name] = np.rint(values[f"{name}.weight"] / scale[:, None]).astype(np.int8)
        saved[f"{name}_scale"], saved[f"{name}_bias"] = scale, values[f"{name}.bias"]
    np.savez(file, allow_pickle=False, **saved)


def restore(file: Path) -> Network:
    """The reverse of `export`."""
    network, values = Network(shape_of(file)), {}
    with np.load(file) as saved:
        for name in DENSE_LAYERS:
            values[f"{name}.weight"] = saved[name] * saved[f"{name}_scale"][:, None]
            values[f"{name}.bias"] = saved[f"{name}_bias"]
        for name in "local", "head":
            values[f"{name}.weight"], values[f"{name}.bias"] = saved[name], saved[f"{name}_bias"]
        for k, rates in enumerate(saved["rates"]):
            values[f"blocks.{k}.rate_logits"] = np.log(rates / (1 - rates))
            for name in "across", "merge":
                values[f"blocks.{k}.{name}.weight"] = saved[name][k]
                values[f"blocks.{k}.{name}.bias"] = saved[f"{name}_bias"][k]
    from_input, from_hidden = np.hsplit(values.pop("lstm.weight"), [network.shape.encoder_units])
    values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"] = from_input, from_hidden
    values["lstm.bias_ih_l0"] = values["lstm.bias_hh_l0"] = values.pop("lstm.bias") / 2
    network.load_state_dict({name: torch.tensor(value) for name, value in values.items()})
    return network
