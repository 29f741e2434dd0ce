"""Train the network by truncated backpropagation: a second at a time, with its state carried through a call."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from echocancel.engine.suppress.network import MAX_CELL
from echocancel.samples import Audio

from .examples import INPUT_UNIT
from .loss import LossWeights, loss_terms
from .model import Network

Examples = dict[str, Tensor]  # the fields of a segment, each with the segments first

# The optimisers: Muon for the matrices, and AdamW for the rest.
BATCH_CALLS = 32
LARGE_MATRIX_WEIGHTS = 10_000
LARGE_WEIGHT_DECAY, SMALL_WEIGHT_DECAY = 0.1, 0.01  # a matrix with few inputs needs larger weights
WARMUP_BATCHES = 50
DECAY_SLOPE = 1.3  # the learning rate falls linearly to zero over the last 1 / 1.3 of the training
MAX_GRADIENT_NORM = 0.2

Network.apply_to_bands = torch.compile(Network.apply_to_bands, dynamic=False)
compiled_loss_terms = torch.compile(loss_terms, dynamic=False)


def to_device(segments: Audio, device: torch.device) -> Examples:
    return {name: torch.from_numpy(segments[name]).to(device) for name in segments.dtype.names}


def batches(examples: Examples, random: np.random.Generator) -> Iterator[Examples]:
    """Each place in the batch goes through one call's segments in order, and then takes another call at random."""
    is_first = examples["is_first"].cpu().numpy()
    firsts = np.flatnonzero(is_first)
    places = random.choice(firsts, BATCH_CALLS)
    while True:
        chosen = torch.from_numpy(places).to(examples["is_first"].device, non_blocking=True)
        yield {name: field[chosen].movedim(0, min(field.ndim - 1, 1)) for name, field in examples.items()}
        places = (places + 1) % len(is_first)
        places = np.where(is_first[places], random.choice(firsts, BATCH_CALLS), places)


def losses(network: Network, examples: Examples, weights: LossWeights, seed: int) -> Iterator[Tensor]:
    """The terms of the loss, for one batch after another."""
    hidden, cell, means = network.first_state(BATCH_CALLS)
    weights = LossWeights(*hidden.new_tensor(weights))  # as tensors, so that other values need no compiling
    precision = torch.bfloat16 if hidden.is_cuda else torch.float32
    for batch in batches(examples, np.random.default_rng(seed)):
        continues = ~batch["is_first"][:, None]
        state = (part.detach() * continues for part in (hidden, cell.clamp(-MAX_CELL, MAX_CELL), means))
        inputs = batch["inputs"].contiguous().to(precision) * INPUT_UNIT
        outputs, (hidden, cell, means) = network(inputs, tuple(state))
        yield compiled_loss_terms(outputs, batch, weights)


def new_optimisers(network: Network, learning_rate: float) -> list[torch.optim.Optimizer]:
    large, small, others = [], [], []
    for name, value in network.named_parameters():
        is_matrix = "weight" in name and not name.startswith("head")
        (others if not is_matrix else large if value.numel() > LARGE_MATRIX_WEIGHTS else small).append(value)
    groups = (
        {"params": large, "weight_decay": LARGE_WEIGHT_DECAY},
        {"params": small, "weight_decay": SMALL_WEIGHT_DECAY},
    )
    return [
        torch.optim.Muon(groups, learning_rate, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, learning_rate, weight_decay=0, fused=True),
    ]


def fit(
    network: Network, examples: Examples, weights: LossWeights, batch_count: int, learning_rate: float, seed: int
) -> Iterator[Tensor]:
    """Yield the terms of each batch's loss."""

    def learning_rate_share(done: int) -> float:
        return min((done + 1) / WARMUP_BATCHES, 1, DECAY_SLOPE * (1 - done / batch_count))

    optimisers = new_optimisers(network, learning_rate)
    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, learning_rate_share) for optimiser in optimisers]
    for _, terms in zip(range(batch_count), losses(network, examples, weights, seed), strict=False):
        network.zero_grad()
        terms.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        yield terms.detach()
