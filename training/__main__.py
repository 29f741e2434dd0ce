"""Make calls, train the suppressor's network on them, and export its weights."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.progress import track

from echocancel.engine.suppress.network import WEIGHTS_FILE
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
    examples: Annotated[Path, typer.Option(help="Where to keep the examples. If it exists, it is used as it is.")],
    out: Path = WEIGHTS_FILE,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.")] = None,
    calls: int = 5000,
    steps: Annotated[int, typer.Option(help="How many batches to train on.")] = 8000,
    seed: int = 0,
) -> None:
    if not examples.exists():
        make = partial(make_segments, *map(recordings, (speech, rooms, noise, devices)))
        for recording in track(recordings(speech), "Reading speech"):  # once, for all the processes
            load(recording, True)
        with ProcessPoolExecutor() as pool, new_file(examples, replace=False) as file:
            for segments in track(pool.map(make, [(seed, call) for call in range(calls)]), "Making calls", calls):
                segments.tofile(file)

    import torch  # only now, so that the processes above do not fork its threads

    from .fit import fit
    from .model import Network, export, restore

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    network, losses = Network(), []
    if start:
        restore(network, start)
    for step, loss in enumerate(fit(network, np.memmap(examples, SEGMENT, "r"), steps, seed), 1):
        losses.append(loss)
        if step % REPORT_STEPS == 0 or step == steps:
            print(f"step {step}: loss {np.mean(losses[-REPORT_STEPS:]):.4f}", flush=True)
            export(network, out)


typer.run(main)
