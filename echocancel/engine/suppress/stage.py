"""The suppressor's work on each hop: ask the network, follow the noise and the talk, and apply the gains."""

from typing import NamedTuple

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import (
    WIDTH,
    Lanes,
    complex_field,
    get,
    power,
    put,
    read,
    real_field,
    smaller,
    spread,
    total,
    write,
)
from ...compiled.records import Records, zeros
from ...dsp.stft import MIC, SPEECH_TILES, Frames, Spectra, tile_count
from ...samples import Floats, decibels
from ..linear.interface import Bands
from ..reports import DelayReport, FilterReport
from .comfort_noise import COMFORT, FILL, HISS_BITS, KNOWN_FILL, cut_and_fill, new_hiss
from .features import ERROR, FEATURES, describe, describe_call
from .gains import GAINS, echo_gain, lean, take_answers, voice_gain
from .network import NETWORK, infer, load_weights
from .noise import FIRST_HOPS, NOISE, track_noise
from .talk import TALK, decide, hear

SETTLE_HOPS = 400

TILE = record(
    noise=NOISE,
    comfort=COMFORT,
    error=complex_field(),
    gap=complex_field(),  # from the error to the steady error
    gain=real_field(),  # against the echo
)
CORE = record(
    features=FEATURES,
    network=NETWORK,
    gains=GAINS,
    talk=TALK,
    suppress=np.bool_,
    denoise=np.bool_,
    is_fresh=np.bool_,  # the network, which runs on every second hop, ran on the last
    spares_voice=np.bool_,  # only the local person talks, so no band is cut
    fill_share=np.float32,
    hops=np.int64,
    random=np.uint32,
    heard_energy=np.float64,  # recently, while only the far end talked
    left_energy=np.float64,
)


class Suppressor(NamedTuple):
    core: Records
    tiles: Records
    weights: Records
    error_power: Floats  # one row, with a tile to spare at each end
    hiss: Spectra


def new_suppressor(hop: int, *, suppress: bool, denoise: bool) -> Suppressor:
    core, tiles = zeros(1, CORE), zeros(tile_count(hop), TILE)
    core["suppress"], core["denoise"], core["fill_share"] = suppress, denoise, FILL
    return Suppressor(core, tiles, load_weights(), zeros((1, (len(tiles) + 2) * WIDTH)), new_hiss())


def erle_db(state: Suppressor) -> float | None:
    meter = state.core[0]
    return float(decibels(meter["heard_energy"] / meter["left_energy"])) if meter["left_energy"] else None


def talk_evidence(state: Suppressor, hops: int) -> Floats:
    """For each of the last so many hops, `LOG_HOPS` at most."""
    talk = state.core[0]["talk"]
    evidence: Floats = talk["log"][(talk["hops"] + np.arange(-min(hops, len(talk["log"])), 0)) % len(talk["log"])]
    return evidence


def spare_voice(state: Suppressor, spares: bool) -> None:
    state.core["spares_voice"] = spares


def trust_noise_estimate(state: Suppressor) -> None:
    state.core["fill_share"] = KNOWN_FILL


@kernel
def suppress(
    state: Suppressor,
    delay: DelayReport,
    monitor: FilterReport,
    far_plays: bool,
    bands: Records[Bands],
    frames: Frames,
    row: int,
) -> bool:
    """Write to `row` the spectrum to take from the mic, and return whether there is any."""
    core = state.core[0]
    engaged, mic_is_on = far_plays and delay.expects_echo, monitor.mic_is_on
    core.is_fresh = not core.is_fresh and mic_is_on and (far_plays or core.denoise)
    if core.is_fresh:
        describe(core.features, bands, frames)
        describe_call(core.features, delay, monitor)
        infer(state.weights[0], core.network, core.features.inputs)
        take_answers(core.gains, core.network.answers, core.features.powers[ERROR])
    for t, tile in enumerate(state.tiles):
        mic, error, share = get(bands[t].mic), get(bands[t].error), monitor.safe_share * engaged
        put(tile.error, mic - share * (mic - error))
        put(tile.gap, share * (get(bands[t].steady_error) - error))
        put(tile.gain, echo_gain(core.gains, bands[t], t) if engaged and not core.spares_voice else spread(1))
        write(state.error_power, 0, (t + 1) * WIDTH, power(get(tile.error)))
    if mic_is_on:
        study(core, state.tiles, state.error_power, engaged * core.gains.voice_share, is_whole(frames.samples[MIC]))
    decide(core.talk)
    heard = left = spread(0)
    for t, tile in enumerate(state.tiles):
        mic, out = get(bands[t].mic), get(tile.error)
        if core.suppress and mic_is_on and (engaged or core.denoise):
            out = clean(core, tile, t, state.hiss)
        write(frames.spectra, row, t * WIDTH, mic - out)
        heard += power(mic)
        left += power(out)
    if core.talk.presence == 0 and monitor.error_power < 0.7 * monitor.mic_power:
        core.heard_energy = 0.998 * core.heard_energy + total(heard)
        core.left_energy = 0.998 * core.left_energy + total(left)
    return bool(engaged or core.denoise)


@kernel
def clean(core: Record, tile: Record, t: int, hiss: Spectra) -> Lanes:
    error = get(tile.error) + lean(core.gains, t) * get(tile.gap)
    if core.denoise:
        return error * smaller(get(tile.gain), voice_gain(core.gains, t))
    # A voice masks the holes. And until there has been a pause, what passes for the noise may be a voice.
    share = max(1 - max(core.talk.presence, 3 * core.gains.voice_share), 0) * min(core.hops / SETTLE_HOPS, 1)
    core.random = core.random * 1664525 + 1013904223
    phases = read(hiss, 0, core.random >> (32 - HISS_BITS))
    return cut_and_fill(tile.comfort, error, get(tile.gain), get(tile.noise.power), core.fill_share, share * phases)


@kernel
def is_whole(frame: Floats) -> bool:
    """A frame that runs into a mute is too quiet to be taken for the room's noise."""
    first = last = False
    for i in range(16):
        first |= frame[i] != 0
        last |= frame[len(frame) - 1 - i] != 0
    return first and last


@kernel
def study(core: Record, tiles: Records, rows: Floats, voice_share: float, whole: bool) -> None:
    """Update the noise, and who is talking."""
    core.hops += whole
    for t, tile in enumerate(tiles):
        at, gain = (t + 1) * WIDTH, get(tile.gain)
        error_power = 0.5 * read(rows, 0, at) + 0.25 * (read(rows, 0, at - 1) + read(rows, 0, at + 1))
        echo_power, kept_power = (1 - gain) * (1 - gain) * error_power, gain * gain * error_power
        if whole:
            hiding = echo_power + voice_share * kept_power
            track_noise(tile.noise, kept_power if core.hops < FIRST_HOPS else error_power, hiding, core.hops)
        if t < SPEECH_TILES:
            hear(core.talk, t, kept_power, echo_power + get(tile.noise.power) + TINY)
