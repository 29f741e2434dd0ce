"""Fit the network to the examples, a second at a time, with its memory carried through each call."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from echocancel.engine.suppress.network import HIDDEN, LEAN, VOICE, WITHOUT_ECHO
from echocancel.samples import Audio

from .examples import IDEAL_UNIT, INPUT_UNIT
from .model import Network

CALLS = 48  # side by side in a batch
LEAK_WEIGHT = 0.3
CUT_WEIGHT = 5  # extra, on voice that is cut where the filter leaves only faint echo
ECHO_WEIGHT = 9  # extra, on echo that is left where the filter cannot model the device
LEAN_WEIGHT = 0.3
VOICE_WEIGHT = 0.4  # of the denoiser's gain, against the other


def batches(pieces: Audio, random: np.random.Generator) -> Iterator[Audio]:
    firsts = np.flatnonzero(pieces["is_first"])
    places = random.choice(firsts, CALLS)
    while True:
        yield pieces[places]
        places = (places + 1) % len(pieces)
        places = np.where(pieces["is_first"][places], random.choice(firsts, CALLS), places)


@torch.compile
def loss_of(answers: Tensor, sizes: Tensor, ideals: Tensor, is_linear: Tensor) -> Tensor:
    """Each second counts by its root-mean-square error, so that faint faults still matter.

    Where nobody talks, ears and ERLE both go by the worst leak, so that has a term of its own, to the fourth power.
    """
    size, gap_size = sizes.float().unbind(dim=2)
    roots, ideal = answers[:, :, :LEAN], ideals[:, :, :LEAN] * IDEAL_UNIT
    error = size[:, :, None] * (roots - ideal) * ((roots < 1) | (ideal < 1))
    is_voice_cut, is_echo_left = (error < 0) * ideal[:, :, VOICE, None], (error > 0) * (1 - ideal[:, :, :VOICE])
    has_no_echo = (size * (1 - ideal[:, :, WITHOUT_ECHO])).square().sum(dim=2) < 0.003 * size.square().sum(dim=2)
    weight = 1 + torch.where(
        (is_linear | has_no_echo)[..., None, None], CUT_WEIGHT * is_voice_cut, ECHO_WEIGHT * is_echo_left
    )
    each = ((error.square() * weight).mean(dim=(0, 3)) + 1e-5).sqrt()
    is_quiet = (size * ideal[:, :, VOICE]).amax(dim=2, keepdim=True) < 0.05
    leak = error.relu().square().square() * is_quiet[..., None]
    each = each + LEAK_WEIGHT * (leak.mean(dim=(0, 3)) + 1e-8) ** 0.25
    lean_error = gap_size * (answers[:, :, LEAN] - ideals[:, :, LEAN] * IDEAL_UNIT)
    lean = (lean_error.square().mean(dim=(0, 2)) + 1e-5).sqrt()
    return each[:, WITHOUT_ECHO].mean() + VOICE_WEIGHT * each[:, VOICE].mean() + LEAN_WEIGHT * lean.mean()


def fit(network: Network, pieces: Audio, steps: int, seed: int) -> Iterator[float]:
    """Yield the loss of each step."""
    large = [value for value in network.parameters() if value.numel() > 10_000]
    small = [value for value in network.parameters() if value.numel() <= 10_000]
    optimisers = (
        torch.optim.Muon(large, 0.004, weight_decay=0.15, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(small, 0.01, weight_decay=0),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 50, 1, 1.3 * (1 - step / steps)))
        for optimiser in optimisers
    ]
    hidden = cell = torch.zeros(1, CALLS, HIDDEN)
    for _, batch in zip(range(steps), batches(pieces, np.random.default_rng(seed)), strict=False):
        inputs, size, ideal = (
            torch.from_numpy(batch[name].swapaxes(0, 1).copy()) for name in ("inputs", "size", "ideal")
        )
        goes_on = torch.from_numpy(~batch["is_first"])[:, None]
        with torch.autocast("cpu", torch.bfloat16):
            memory = hidden.detach() * goes_on, cell.detach().clamp(-30, 30) * goes_on
            answers, (hidden, cell) = network(inputs.bfloat16() * INPUT_UNIT, memory)
        loss = loss_of(answers, size, ideal, torch.from_numpy(batch["is_linear"].copy()))
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.2)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        yield loss.item()
