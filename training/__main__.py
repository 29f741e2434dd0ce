"""Make calls, train the suppressor's network on them, and export its weights."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.progress import track

from echocancel.engine.suppress.weights import DENOISER_FILE, SUPPRESSOR_FILE, Shape, shape_of
from echocancel.io.output import new_file

from .corpus import load
from .examples import SEGMENT, make_segments
from .sounds import recordings

REPORT_STEPS = 1000


def main(
    speech: Annotated[list[Path], typer.Option(help="A folder of clean speech, one talker in each file.")],
    rooms: Annotated[list[Path], typer.Option(help="A folder of impulse responses.")],
    noise: Annotated[list[Path], typer.Option(help="A folder of noises.")],
    devices: Annotated[list[Path], typer.Option(help="A folder of small loudspeakers' impulse responses.")],
    music: Annotated[list[Path], typer.Option(help="A folder of music.")],
    examples: Annotated[Path, typer.Option(help="Where to keep the examples. If it exists, it is used as it is.")],
    denoiser: Annotated[bool, typer.Option(help="Train the larger network, which `denoise=True` uses.")] = False,
    out: Annotated[Path | None, typer.Option(help="Where to write the weights, if not over the shipped ones.")] = None,
    shape: Annotated[tuple[int, int, int, int, int] | None, typer.Option(help=", ".join(Shape._fields))] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.")] = None,
    start_share: Annotated[float, typer.Option(help="Of those weights, to mix into the result.", min=0, max=1)] = 0,
    calls: int = 3000,
    steps: Annotated[int, typer.Option(help="How many batches to train on.")] = 6000,
    learning_rate: float = 0.002,
    seed: int = 0,
) -> None:
    if not examples.exists():
        make = partial(make_segments, *map(recordings, (speech, rooms, noise, devices, music)))
        for recording in track(recordings(speech), "Reading speech"):  # once, for all the processes
            load(recording, True)
        with ProcessPoolExecutor() as pool, new_file(examples, replace=False) as file:
            for segments in track(pool.map(make, [(seed, call) for call in range(calls)]), "Making calls", calls):
                segments.tofile(file)

    import torch  # only now, so that the processes above do not fork its threads

    from .fit import fit, to_device
    from .loss import DENOISER_WEIGHTS, LossWeights
    from .model import Network, export, mix_in, restore

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    shipped, weights = (DENOISER_FILE, DENOISER_WEIGHTS) if denoiser else (SUPPRESSOR_FILE, LossWeights())
    network = (restore(start) if start else Network(Shape(*shape) if shape else shape_of(shipped))).to(device)
    segments, losses = to_device(np.memmap(examples, SEGMENT, "c"), device), []
    for step, terms in enumerate(fit(network, segments, weights, steps, learning_rate, seed), 1):
        losses.append(terms.sum())
        if step % REPORT_STEPS == 0 or step == steps:
            print(f"step {step}: loss {torch.stack(losses[-REPORT_STEPS:]).mean():.4f}", flush=True)
    if start:
        mix_in(network.cpu(), restore(start), start_share)
    export(network, out or shipped)


typer.run(main)
