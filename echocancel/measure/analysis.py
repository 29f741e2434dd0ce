"""Put a measurement together."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..dsp.track import Track
from ..errors import EchoCancelError
from ..io.session import open_session
from ..limits import check_rate
from ..offline.cleaning import Cleaning
from ..samples import Audio, check_audio, decibels
from . import figures
from .diagnose import diagnose
from .figures import ratio_db
from .latency import find_latency
from .live_run import streamed
from .octaves import echo_bands, erle_by_octave_db
from .path import PathFit, tail_ms
from .result import Details, Measurement, Run
from .smoothing import moving_sum
from .survey import Survey, survey
from .talk import DOUBLE_TALK, FAR_ONLY, NEAR_ONLY, is_echo, is_local, noise_power, who_talks

FIT_FRAMES = 350  # 7 s


def measure(mic: Audio, far: Audio, rate: int, out: Audio | None = None, **options: Any) -> Measurement:
    """Measure `out`, from any canceller. Without it, `cancel` is run with the options.

    With `live=True` it is `EchoCanceller` that is run, which does not look ahead.
    """
    signals = {"mic": mic, "far": far} | ({} if out is None else {"out": out})
    for name, audio in signals.items():
        check_audio(np.asarray(audio), name)
    return measure_tracks({name: Track.of(np.asarray(x), check_rate(rate)) for name, x in signals.items()}, **options)


def measure_session(folder: str | Path, advance: Callable[[float], None] = lambda _: None) -> Measurement:
    return measure_tracks(open_session(Path(folder)).tracks, advance, aligned=True)


def measure_tracks(
    tracks: Mapping[str, Track],
    advance: Callable[[float], None] = lambda _: None,
    aligned: bool = False,
    live: bool = False,
    offset_s: float | None = None,
    **options: Any,
) -> Measurement:
    """`tracks` has mic and far, and may have out and the true parts. `advance` is told each share of the work done."""
    rate, mic_channels = tracks["mic"].rate, tracks["mic"].channels
    if tracks["mic"].frames < rate // 10:
        raise EchoCancelError("the mic is shorter than 0.1 s, too short to measure")
    mono = {
        name: (track.mono() if name == "far" else track.channel(0)).at_rate(rate)
        for name, track in tracks.items()
        if name != "path"
    }
    run: Run = "given" if "out" in mono else "live" if live else "whole recording"
    if run == "live":
        mono["out"] = streamed(mono["mic"], tracks["far"], **options)
    elif run == "whole recording":
        mono["out"] = Cleaning(mono["mic"], tracks["far"], offset_s, **options).out()
    latency = 0 if aligned or "out" not in tracks else find_latency(mono["mic"], mono["out"])
    found = survey(mono, latency or 0, offset_s, advance)
    values, stats, frame_s = found.values, found.reference.stats, found.frame_s

    noise = noise_power(np.minimum(values["mic"], values["rest"]), values["has_gap"])
    who = who_talks(found.evidence, values)
    far_only = who == FAR_ONLY
    silence_s, far_only_s, near_only_s, double_talk_s = (np.bincount(who, minlength=4) * frame_s).tolist()
    erle_db = figures.erle_db(values["mic"], values["out"], who)
    clear_voice = np.isin(who, (NEAR_ONLY, DOUBLE_TALK)) & is_local(found.evidence)
    echo_found = stats.echo_found or erle_db is not None  # the time map may have one that the filter misses
    convergence = None if run == "whole recording" else figures.convergence_frames(values, far_only)
    bands = echo_bands(found.octaves, far_only, is_echo(found.evidence))
    is_left = figures.echo_left(values, who, bands)

    path = times_ms = tail = erl_db = misalignment_db = None
    delays_ms = figures.delay_track_ms(found.reference, len(who)) if stats.echo_found else np.zeros(len(who))
    jumps = figures.find_jumps(delays_ms, frame_s)
    if stats.echo_found:
        played = np.interp(np.arange(len(who)) - delays_ms / 1000 / frame_s, np.arange(len(who)), values["far"], 0, 0)
        erl_db = ratio_db(played, values["mic"], far_only)
        if fit := _path_fit(mono["far"], found, delays_ms, weighted=True):
            path, times_ms = fit.response(fit.excerpt(mono["mic"])), fit.times_ms
            tail = tail_ms(path, fit.rate)
        if "echo" in mono and (fit := _path_fit(mono["far"], found, delays_ms, weighted=False)):
            out, near, noises, echo = (fit.excerpt(mono[name]) for name in ("out", "near", "noise", "echo"))
            left, whole = (np.sum(fit.response(x) ** 2) for x in (out - near - noises, echo))
            misalignment_db = float(decibels(left / whole)) if whole else None

    true_erle_db = true_double_talk_erle_db = None
    if "echo" in values:
        echoing, talking = values["echo"] > values["noise"], values["near"] > 0
        true_erle_db = ratio_db(values["mic"], values["out"], echoing & ~talking)
        true_double_talk_erle_db = ratio_db(values["echo"], values["left"], echoing & talking)

    top_hz = found.spectrograms["mic"].shape[1] / frame_s
    over_time_db = figures.erle_over_time_db(values, far_only)
    details = Details(
        frame_s,
        values,
        who,
        over_time_db,
        found.spectrograms,
        top_hz,
        path,
        times_ms,
        mono["mic"],
        mono["far"],
        mono["out"],
    )
    measurement = Measurement(
        seconds=len(who) * frame_s,
        run=run,
        erle_db=erle_db,
        settled_erle_db=figures.settled_erle_db(values, who),
        octave_erle_db=erle_by_octave_db(found.octaves, who),
        echo_left_s=float(is_left.sum() * frame_s) if echo_found else None,
        echo_left_times_s=figures.spans_s(is_left, frame_s),
        noise_limited=erle_db is not None and bool(noise / 4 < values["out"][far_only].mean() < 4 * noise),
        voice_lost_db=figures.voice_lost_db(values, clear_voice, noise),
        far_only_s=far_only_s,
        double_talk_s=double_talk_s,
        near_only_s=near_only_s,
        silence_s=silence_s,
        convergence_s=None if convergence is None else convergence * frame_s,
        echo_found=echo_found,
        erl_db=erl_db,
        delay_ms=stats.delay_ms,
        jumps=jumps,
        drift_ppm=stats.drift_ppm if stats.echo_found else None,
        tail_ms=tail,
        noise_dbfs=float(decibels(noise)) if noise else None,
        clipping_percent=figures.clipping_percent(values),
        dropouts=figures.dropouts(values),
        latency_ms=None if latency is None else 1000 * latency / rate,
        true_erle_db=true_erle_db,
        true_double_talk_erle_db=true_double_talk_erle_db,
        misalignment_db=misalignment_db,
        details=details,
    )
    return replace(measurement, findings=tuple(diagnose(measurement, bands, mic_channels)))


def _path_fit(far: Track, found: Survey, delays_ms: Audio, weighted: bool) -> PathFit | None:
    """A fit over the last of the stretches between jumps that have nearly the most usable echo.

    If `weighted`, a frame counts for less the more it holds that is not echo.
    """
    echo, rest = found.values["echo_estimate"], moving_sum(found.values["rest"], 1, 1) / 3
    near_jump = moving_sum(abs(np.diff(delays_ms, prepend=delays_ms[0])) > figures.JUMP_MS, 25, 25) > 0
    usable = ~near_jump & ~found.values["has_gap"] & (echo > 1e-4 * echo.max())
    if np.count_nonzero(usable) < 3 * figures.FEWEST_FRAMES:
        return None
    weights = usable / np.maximum(weighted * rest / (np.percentile(rest[usable], 30) + 1e-30), 1)
    part, ends = np.cumsum(near_jump), np.arange(1, len(usable) + 1)
    starts = np.maximum(ends - FIT_FRAMES, np.searchsorted(part, part))
    sums = np.concatenate([[0], np.cumsum(weights)])
    sums = sums[ends] - sums[starts]
    best = np.flatnonzero((sums >= 0.9 * sums.max()) & usable)[-1]
    chosen = slice(starts[best], ends[best])
    misfit = weighted * (weights @ rest) / (weights @ found.values["mic"])
    delay_s, drift_ppm = delays_ms[chosen.start] / 1000, found.reference.stats.drift_ppm
    start, by_sample = int(chosen.start) * found.frame, np.repeat(weights[chosen], found.frame)
    return PathFit(far, start, by_sample, delay_s, drift_ppm, misfit)
