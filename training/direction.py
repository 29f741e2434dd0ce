"""Fit the weights by which `echocancel.offline.direction` tells a copy from its source.

python -m training.direction --speech DIR --rooms DIR --noise DIR
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from echocancel.dsp.track import Track
from echocancel.offline.coupling import SIGNS
from echocancel.offline.spectra import RATE
from echocancel.offline.survey import survey
from echocancel.samples import Audio, rms
from echocancel.simulate import simulate
from echocancel.simulate.sources import convolve

from .calls import draw_call
from .sounds import Sounds, recordings

SECONDS = 12
PENALTY = 1.0  # on the squares of the weights, in units of each sign's spread


def signs_of_an_echo(sounds: Sounds) -> list[Audio]:
    call = draw_call(sounds)
    if sounds.chance(0.4):  # bleed between two mics has no loudspeaker in it, and so keeps its bass
        path = convolve(sounds.room(sounds.random.uniform(-15, 3)), sounds.tone_control(2))
        call = simulate(replace(call.scene, path=path, path_change=None, right_path=None))
    far = call.far.reshape(sounds.frames, -1).mean(axis=1)
    if sounds.chance(0.5):  # a source can have noise that its copy lacks, as when a call's app has removed it
        far = far + sounds.scale(0.003, 0.2) * rms(far) * sounds.steady_noise()
    ridges = survey(Track.of(call.mic, RATE), Track.of(far, RATE)).ridges
    return [ridge.signs / ridge.weight for ridge in sorted(ridges, key=lambda ridge: ridge.weight)[-1:]]


def logistic_regression(signs: Audio) -> Audio:
    """By Newton's method. Every row is an echo, and its negation is a returned voice, so there is no bias."""
    weights, penalty = np.zeros(signs.shape[1]), PENALTY * np.diag(np.mean(signs**2, axis=0))
    for _ in range(20):
        wrong = 1 / (1 + np.exp(signs @ weights))
        weights += np.linalg.solve((signs.T * wrong * (1 - wrong)) @ signs + penalty, wrong @ signs - penalty @ weights)
    return weights


def main(
    speech: Annotated[list[Path], typer.Option(help="A folder of clean speech, one talker in each file.")],
    rooms: Annotated[list[Path], typer.Option(help="A folder of impulse responses.")],
    noise: Annotated[list[Path], typer.Option(help="A folder of noises.")],
    calls: int = 1500,
) -> None:
    files = recordings(speech), recordings(rooms), recordings(noise)
    all_sounds = (Sounds(*files, np.random.default_rng(seed), RATE, SECONDS * RATE) for seed in range(calls))
    signs = np.array([row for sounds in all_sounds for row in signs_of_an_echo(sounds)])
    held_out, weights = signs[::3], logistic_regression(np.delete(signs, np.s_[::3], axis=0))
    print(*(f"{name}: {weight:.1f}" for name, weight in zip(SIGNS, weights, strict=True)), sep="\n")
    print(f"{np.mean(held_out @ weights < 0):.1%} of {len(held_out)} other calls point the wrong way")


if __name__ == "__main__":
    typer.run(main)
