"""Learning curves of standalone filters on simulated calls: misalignment and ERLE over time."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from ..errors import EchoCancelError
from ..filters import SampleFilter
from ..filters.names import sample_filter
from ..samples import Audio, amplitude, decibels
from ..simulate import Call, Scene, simulate
from ..simulate.faults import delay_steps
from ..simulate.sources import echo_path

AVERAGES = {"mean": np.mean, "median": np.median}
# With any of these the echo has no single impulse response that the scene knows.
NO_TRUE_PATH = (
    "movement", "drift_ppm", "right_path", "second_path", "speaker_off", "far_cuts", "mic_cuts",
    "limiter", "compressor", "agc", "gate", "mic_denoiser", "mic_canceller_db", "far_codec", "mic_codec",
)  # fmt: skip


class Curves(NamedTuple):
    times_s: Audio  # the end of each step
    misalignment_db: Audio  # at that time; NaN if the scene has no true path
    erle_db: Audio  # over that step: the true echo over what is left of it; NaN where there is no echo


def learning_curves(
    filters: Mapping[str, SampleFilter | str],
    scene: Scene,
    seeds: int = 5,
    step_s: float = 0.125,
    average: str = "mean",
) -> dict[str, Curves]:
    """Run a fresh copy of each filter on `seeds` takes of the scene, from its own seed on, and average the powers.

    The filters are given the far end late by the scene's least bulk delay, so that none spends taps on it.
    """
    if not isinstance(seeds, Integral) or seeds < 1:
        raise EchoCancelError(f"seeds is {seeds!r}; it takes a whole number from 1 up")
    if not 1 / scene.rate <= step_s <= scene.seconds:
        raise EchoCancelError(f"step_s is {step_s!r}; it must be from one sample to the scene's length")
    if average not in AVERAGES:
        raise EchoCancelError(f"average is {average!r}; choose from {', '.join(AVERAGES)}")
    chosen = {name: _standalone(filter, scene.rate) for name, filter in filters.items()}
    step = round(step_s * scene.rate)
    ends = range(step, scene.frames + 1, step)
    takes: dict[str, list[Audio]] = {name: [] for name in chosen}
    for seed in range(scene.seed, scene.seed + seeds):
        call = simulate(replace(scene, seed=seed))
        for name, filter in chosen.items():
            takes[name].append(np.array(list(_powers(filter, call, ends))))
    curves = {}
    for name, powers in takes.items():
        misalignment, echo, left = AVERAGES[average](powers, axis=0).T
        erle_db = np.where(echo > 0, decibels(echo) - decibels(left), np.nan)
        curves[name] = Curves(np.array(ends) / scene.rate, np.asarray(decibels(misalignment)), erle_db)
    return curves


def _standalone(choice: SampleFilter | str, rate: int) -> SampleFilter:
    filter = choice if isinstance(choice, SampleFilter) else sample_filter(choice, rate)
    if filter is None:
        raise EchoCancelError(f"{choice} runs only in the pipeline, and has no taps to compare with the path")
    return filter


def _powers(filter: SampleFilter, call: Call, ends: range) -> Iterable[tuple[float, float, float]]:
    """For each step: the misalignment at its end, and the energies of the echo and of what is left of it."""
    scene, filter = call.scene, copy.deepcopy(filter)
    filter.reset()
    lags = [(scene.frame(at_s), round(ms * scene.rate / 1000)) for at_s, ms in delay_steps(scene.delay_ms, scene)]
    bulk = min(lag for _, lag in lags)
    mono = call.far.reshape(len(call.far), -1).mean(axis=1)
    far = np.pad(mono, abs(bulk))[abs(bulk) - bulk :]
    later = echo_path(scene.path_change.path, scene.rate) if scene.path_change else None
    has_truth = not any(np.size(value := getattr(scene, name)) > 1 or value for name in NO_TRUE_PATH)
    for end in ends:
        part = slice(end - ends.step, end)
        error, echo = filter.process(call.mic[part], far[part]), call.echo[part].astype(float)
        left = echo - (call.mic[part] - error)
        misalignment = np.nan
        if has_truth:
            lag = next(lag for start, lag in reversed(lags) if start < end)
            truth = np.pad(_path_at(call, later, end - 1 - lag), (lag - bulk, 0))
            misalignment = np.sum(_difference(truth, filter.impulse_response) ** 2) / np.sum(truth**2)
        yield misalignment, echo @ echo, left @ left


def _path_at(call: Call, later: Audio | None, frame: int) -> Audio:
    """The response to what the loudspeaker played at that frame."""
    scene, path = call.scene, call.path.astype(float)
    if scene.path_change and later is not None:
        at_s, _, fade_s = scene.path_change
        share = np.clip((frame - scene.frame(at_s)) / max(fade_s * scene.rate, 1), 0, 1)
        path = _difference(share * amplitude(scene.mic_gain_db - scene.erl_db) * later, (share - 1) * path)
    volumes_db = [0, *(db for at_s, db in sorted(scene.volume) if scene.frame(at_s) <= frame)]
    return np.asarray(path * amplitude(volumes_db[-1]))


def _difference(a: Audio, b: Audio) -> Audio:
    """The shorter is taken to end in zeros, so a path's tail beyond the taps counts against the filter."""
    length = max(len(a), len(b))
    return np.asarray(np.pad(a, (0, length - len(a))) - np.pad(b, (0, length - len(b))))
