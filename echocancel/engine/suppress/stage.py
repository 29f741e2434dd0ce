"""The residual echo suppressor's work on each hop.

In: the linear filter's results, the far end's spectrum, and the reports of the delay controller and the monitor.
Out: the spectrum to subtract from the mic.

It is a postfilter with a real gain for each band, which a recurrent network estimates, as in RNNoise (Valin, 2018).

1. On every second hop, the features go through the network, whose outputs become the gains.
2. The noise estimate and the talk detector are updated from the error and its gain.
3. The filter's two errors are blended, and the gain is applied. Comfort noise is added, unless denoising.
"""

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, Lanes, get, largest, power, put, read, smaller, spread, total, write
from ...compiled.records import Records
from ...dsp.stft import FAR, HOPS_PER_S, MIC, SPEECH_TILES, Frames
from ...samples import Floats
from ..linear.interface import Bands
from ..reports import DelayReport, FilterReport
from .bands import STEP_HOPS
from .comfort_noise import apply_gain_with_comfort_noise, draw_phasors
from .dropouts import may_be_burst
from .erle import update_erle, watch_leaks
from .features import ERROR_POWER, store_far_end, update_band_features, update_call_features
from .gains import (
    RUMBLE_GAINS,
    VOICE_MASKING,
    Gains,
    blend,
    cut_second_echo,
    denoise_gain,
    echo_gain,
    mute,
    rough_gain,
    rumble_gain,
    update_gains,
)
from .network import infer
from .noise import FIRST_GUESS_HOPS, guess_noise, track_noise
from .onset import is_person
from .pause import is_pause
from .spurt import follow_spurt
from .state import Suppressor, SuppressorCommon, SuppressorTile
from .talk import MIN_EVIDENCE, score_tile, update_presence

COMFORT_FADE_IN_S = 1.5  # until there has been a pause, what is taken for the noise may be a voice or an echo
COMFORT_FADE_IN_HOPS = round(COMFORT_FADE_IN_S * HOPS_PER_S)
FAR_TOO_LOW = 50  # a pause's power over the noise estimate; with less, it may be the echo of the far end's noise
PAUSE_ACTIVITY = 0.1  # with more, a steady sound may be a held note
CONFIRMING_EVIDENCE, CONFIRMING_ACTIVITY = 0.01, 0.05  # of the talk detector and the network, where both hear a voice
FADE_IN_HOPS = round(0.05 * HOPS_PER_S)  # of a mic, after a mute
ROUNDING_SHARE = 1e-12  # of a float32's power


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
    """Write the spectrum to subtract from the mic to that row of `frames`, and return whether it can be nonzero."""
    common = state.common[0]
    removes_echo, mic_is_on = far_plays and delay.expects_echo, monitor.mic_is_on
    common.step_hop = (common.step_hop + 1) % STEP_HOPS
    is_step = common.step_hop == 0 and (far_plays or common.denoise) and common.uses_network
    if is_step:
        store_far_end(common.features, len(bands), frames)
    # The step from the silence before the call to a muted mic's constant must not start the network.
    common.network_ran = is_step and mic_is_on and (common.noise_hops > 0 or ends_in_sound(frames))
    if common.network_ran:
        update_band_features(common.features, bands, frames, delay)
        update_call_features(common.features, delay, monitor)
        infer(state.weights[0], common.network, common.features.inputs)
        if delay.is_torn:
            cut_second_echo(common.network.outputs, common.features.inputs)
        update_gains(common.gains, common.network.outputs, common.features.powers[ERROR_POWER])
    if removes_echo and may_be_burst(common.dropouts, frames.samples[FAR], common.gains) and delay.has_echo:
        mute(common.gains)
    set_errors_and_gains(
        common, state.tiles, state.error_power, bands, monitor.safe_share * delay.has_echo, removes_echo
    )
    tracks_noise = hears_room(common, frames)
    if mic_is_on:
        voice_activity = removes_echo * common.gains.voice_activity
        update_noise_and_talk(common, state.tiles, state.error_power, voice_activity, tracks_noise)
    if common.network_ran:
        mend_noise(common, state.tiles, bands)
    update_presence(common.talk)
    follow_spurt(
        common.spurt, sounds_like_voice(common, far_plays and common.uses_network), removes_echo, monitor, delay
    )
    mic_power = out_power = noise_power = spread(0)
    comfort = spread(comfort_level(common))
    for t, tile in enumerate(state.tiles):
        mic, out = get(bands[t].mic), get(tile.error)
        if common.suppress and mic_is_on and (removes_echo or common.denoise):
            out = get(tile.error) + blend(common.gains, t) * get(tile.to_steady_error)
            if common.denoise:
                out *= smaller(get(tile.echo_gain), denoise_gain(common.gains, t))
            else:
                phasors = comfort * draw_phasors(common.comfort, state.phasor_table)
                out = suppress_tile(common, tile, t, out, delay.has_echo and not common.spares_voice, phasors)
        write(frames.spectra, row, t * WIDTH, mic - out)
        mic_power += power(mic)
        out_power += power(out)
        noise_power += get(tile.noise.power)
    common.hears_person = is_person(common.onset, total(mic_power), total(noise_power), delay)
    if common.erle.is_bypassed:
        out_power = mic_power
    watch_leaks(common.erle, total(mic_power), total(out_power), total(noise_power), delay)
    update_erle(common.erle, total(mic_power), total(out_power), common.talk.presence, delay, monitor)
    return bool(removes_echo or common.denoise)


@kernel
def set_errors_and_gains(
    common: SuppressorCommon,
    tiles: Records[SuppressorTile],
    error_powers: Floats,
    bands: Records[Bands],
    safe_share: float,
    removes_echo: bool,
) -> None:
    """While no echo is to be removed, the error is the mic and the gain is 1."""
    share, has_gain = safe_share * removes_echo, removes_echo and not (common.spares_voice or common.hears_person)
    for t, tile in enumerate(tiles):
        mic, error = get(bands[t].mic), get(bands[t].error)
        put(tile.error, mic - share * (mic - error))
        put(tile.to_steady_error, share * (get(bands[t].steady_error) - error))
        gain = echo_gain(common.gains, bands[t], t) if common.uses_network else rough_gain(bands[t], tile.echo_envelope)
        put(tile.echo_gain, gain if has_gain else spread(1))
        write(error_powers, 0, (t + 1) * WIDTH, power(get(tile.error)))


@kernel
def update_noise_and_talk(
    common: SuppressorCommon,
    tiles: Records[SuppressorTile],
    error_powers: Floats,
    voice_activity: float,
    tracks_noise: bool,
) -> None:
    """Both use the error's power, smoothed over three bins, and split by the gain into echo and what is kept."""
    common.noise_hops += tracks_noise
    for t, tile in enumerate(tiles):
        at, gain = (t + 1) * WIDTH, get(tile.echo_gain)
        neighbours = read(error_powers, 0, at - 1) + read(error_powers, 0, at + 1)
        error_power = 0.5 * read(error_powers, 0, at) + 0.25 * neighbours
        echo_power, kept_power = (1 - gain) * (1 - gain) * error_power, gain * gain * error_power
        if tracks_noise:
            observed_power = kept_power if common.noise_hops < FIRST_GUESS_HOPS else error_power
            track_noise(tile.noise, observed_power, echo_power + voice_activity * kept_power, common.noise_hops)
        if t < SPEECH_TILES:
            score_tile(common.talk, t, kept_power, echo_power + get(tile.noise.power) + TINY)


@kernel
def sounds_like_voice(common: SuppressorCommon, network_runs: bool) -> bool:
    if network_runs:
        return common.talk.evidence > CONFIRMING_EVIDENCE and common.gains.present_activity > CONFIRMING_ACTIVITY
    return common.talk.evidence > MIN_EVIDENCE


@kernel
def mend_noise(common: SuppressorCommon, tiles: Records[SuppressorTile], bands: Records[Bands]) -> None:
    """The first tile is left out of the judgement, as rumble is not steady."""
    mic_power = error_power = noise_power = spread(0)
    for t in range(1, SPEECH_TILES):
        mic_power += power(get(bands[t].mic))
        error_power += power(get(tiles[t].error))
        noise_power += get(tiles[t].noise.power)
    is_too_low = total(error_power) > FAR_TOO_LOW * total(noise_power)
    if is_pause(common.pause, total(mic_power)) and is_too_low and common.gains.voice_activity < PAUSE_ACTIVITY:
        for tile in tiles:
            guess_noise(tile.noise, get(tile.noise.smoothed_power))


@kernel
def hears_room(common: SuppressorCommon, frames: Frames) -> bool:
    """A frame that is partly muted is too quiet to be taken for the room's noise. So is the fade-in after a mute."""
    if varies(frames.samples[MIC], frames.window) and ends_in_sound(frames):
        common.fading_hops = max(common.fading_hops - 1, 0)
    else:
        common.fading_hops = FADE_IN_HOPS if common.noise_hops >= FIRST_GUESS_HOPS else 1
    return common.fading_hops == 0


@kernel
def ends_in_sound(frames: Frames) -> bool:
    return varies(frames.samples[MIC, len(frames.window) - WIDTH :], frames.window[len(frames.window) - WIDTH :])


@kernel
def varies(frame: Floats, window: Floats) -> bool:
    """Whether the first 16 samples differed by more than rounding, before they were windowed."""
    samples = get(frame) / get(window)
    return bool(largest(power(samples - frame[0] / window[0])) > ROUNDING_SHARE * largest(power(samples)))


@kernel
def voice_masking(gains: Gains) -> float:
    """From 1 up, there is no comfort noise: a quiet voice is missed between its louder sounds, and would be covered."""
    return max(gains.local_turn, VOICE_MASKING * gains.voice_activity)


@kernel
def comfort_level(common: SuppressorCommon) -> float:
    """An amplitude, from 0 to 1."""
    faded_in = min(common.noise_hops / COMFORT_FADE_IN_HOPS, 1)
    return max(1 - max(voice_masking(common.gains), common.talk.presence), 0) * faded_in * faded_in


@kernel
def suppress_tile(
    common: SuppressorCommon, tile: SuppressorTile, t: int, error: Lanes, has_echo: bool, phasors: Lanes
) -> Lanes:
    """Return the tile's output spectrum, with the room's noise kept."""
    gain, noise_power = get(tile.echo_gain), get(tile.noise.power)
    if t == 0 and has_echo:
        gain *= rumble_gain(common.gains, voice_masking(common.gains))
        noise_power *= power(get(RUMBLE_GAINS))
    return apply_gain_with_comfort_noise(tile.comfort, error, gain, noise_power, phasors)
