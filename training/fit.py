"""Train the network by truncated backpropagation: a second at a time, with the LSTM's state carried through a call."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from echocancel.engine.suppress.network import BLEND, DENOISE_GAIN, ECHO_GAIN, LSTM_UNITS, MAX_CELL
from echocancel.samples import Audio

from .examples import INPUT_UNIT, TARGET_UNIT
from .model import Network

# The loss.
LOST_VOICE_WEIGHT = 2  # extra, on voice that is removed where the filter leaves only faint echo
NEEDLESS_CUT_WEIGHT = 6  # the same where there is no echo at all
LEFTOVER_ECHO_WEIGHT = 1  # extra, on echo that is left where the filter cannot model the device
# Of the term for the worst of what is left while nobody talks. It costs voice, so it is high only for echo that has
# been through a network, which comes in bursts that the network can learn to foresee.
LEAK_WEIGHT, NETWORKED_LEAK_WEIGHT = 0.1, 0.4
DENOISE_WEIGHT, BLEND_WEIGHT = 0.4, 0.3  # of those heads; that of the gain against echo is 1
NO_ECHO_SHARE = 0.003  # of a step's compressed energy; with less echo than this, the step counts as having none
NO_VOICE_MAGNITUDE = 0.05  # compressed and normalised; with no band of the voice over this, nobody talks

# The optimisers: Muon for the large matrices, and AdamW for the rest.
BATCH_CALLS = 48
LARGE_MATRIX_WEIGHTS = 10_000
MUON_LEARNING_RATE, MUON_WEIGHT_DECAY = 0.004, 0.15
ADAMW_LEARNING_RATE = 0.01
WARMUP_BATCHES = 50
DECAY_SLOPE = 1.3  # the learning rates fall linearly to zero over the last 1 / 1.3 of the training
MAX_GRADIENT_NORM = 0.2


def batches(segments: Audio, random: np.random.Generator) -> Iterator[Audio]:
    """Each place in the batch goes through one call's segments in order, and then takes another call at random."""
    firsts = np.flatnonzero(segments["is_first"])
    places = random.choice(firsts, BATCH_CALLS)
    while True:
        yield segments[places]
        places = (places + 1) % len(segments)
        places = np.where(segments["is_first"][places], random.choice(firsts, BATCH_CALLS), places)


@torch.compile
def loss_of(outputs: Tensor, magnitudes: Tensor, targets: Tensor, is_linear: Tensor, is_networked: Tensor) -> Tensor:
    """Each second counts by its root-mean-square error, so that faint faults still matter.

    While nobody talks, ears and ERLE both go by the worst leak, so that has a term of its own, to the fourth power.
    """
    magnitude, difference_magnitude = magnitudes.float().unbind(dim=2)
    output, target = outputs[:, :, :BLEND], targets[:, :, :BLEND] * TARGET_UNIT  # of the two gains
    error = magnitude[:, :, None] * (output - target) * ((output < 1) | (target < 1))
    weight = error_weights(error, magnitude, target, is_linear)
    gain_loss = ((error.square() * weight).mean(dim=(0, 3)) + 1e-5).sqrt()  # [call, head]
    has_no_voice = (magnitude * target[:, :, DENOISE_GAIN]).amax(dim=2, keepdim=True) < NO_VOICE_MAGNITUDE
    leak = error.relu().square().square() * has_no_voice[..., None]
    gain_loss = (
        gain_loss
        + torch.where(is_networked, NETWORKED_LEAK_WEIGHT, LEAK_WEIGHT)[:, None]
        * (leak.mean(dim=(0, 3)) + 1e-8) ** 0.25
    )
    blend_error = difference_magnitude * (outputs[:, :, BLEND] - targets[:, :, BLEND] * TARGET_UNIT)
    blend_loss = (blend_error.square().mean(dim=(0, 2)) + 1e-5).sqrt()
    return (
        gain_loss[:, ECHO_GAIN].mean()
        + DENOISE_WEIGHT * gain_loss[:, DENOISE_GAIN].mean()
        + BLEND_WEIGHT * blend_loss.mean()
    )


def error_weights(error: Tensor, magnitude: Tensor, target: Tensor, is_linear: Tensor) -> Tensor:
    """Lost voice counts extra where the filter can remove the echo, and leftover echo where it cannot."""
    voice_lost = (error < 0) * target[:, :, DENOISE_GAIN, None]
    echo_left = (error > 0) * (1 - target[:, :, ECHO_GAIN, None])
    echo_energy = (magnitude * (1 - target[:, :, ECHO_GAIN])).square().sum(dim=2)
    has_no_echo = echo_energy < NO_ECHO_SHARE * magnitude.square().sum(dim=2)
    extra = torch.where(is_linear[:, None, None], LOST_VOICE_WEIGHT * voice_lost, LEFTOVER_ECHO_WEIGHT * echo_left)
    return 1 + torch.where(has_no_echo[..., None, None], NEEDLESS_CUT_WEIGHT * voice_lost, extra)


def fit(network: Network, segments: Audio, batch_count: int, seed: int) -> Iterator[float]:
    """Yield the loss of each batch."""
    large = [value for value in network.parameters() if value.numel() > LARGE_MATRIX_WEIGHTS]
    small = [value for value in network.parameters() if value.numel() <= LARGE_MATRIX_WEIGHTS]
    optimisers = (
        torch.optim.Muon(large, MUON_LEARNING_RATE, weight_decay=MUON_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(small, ADAMW_LEARNING_RATE, weight_decay=0),
    )

    def learning_rate_share(done: int) -> float:
        return min((done + 1) / WARMUP_BATCHES, 1, DECAY_SLOPE * (1 - done / batch_count))

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, learning_rate_share) for optimiser in optimisers]
    hidden = cell = torch.zeros(1, BATCH_CALLS, LSTM_UNITS)
    for _, batch in zip(range(batch_count), batches(segments, np.random.default_rng(seed)), strict=False):
        inputs, magnitudes, targets = (
            torch.from_numpy(batch[name].swapaxes(0, 1).copy()) for name in ("inputs", "magnitude", "target")
        )
        continues = torch.from_numpy(~batch["is_first"])[:, None]
        with torch.autocast("cpu", torch.bfloat16):
            state = hidden.detach() * continues, cell.detach().clamp(-MAX_CELL, MAX_CELL) * continues
            outputs, (hidden, cell) = network(inputs.bfloat16() * INPUT_UNIT, state)
        loss = loss_of(
            outputs, magnitudes, targets, *(torch.tensor(batch[name].copy()) for name in ("is_linear", "is_networked"))
        )
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        yield loss.item()
