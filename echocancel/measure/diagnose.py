"""What the figures mean, in plain words, where it matters."""

from collections.abc import Iterator

from ..samples import decibels
from .figures import OVER_NOISE, EchoBands, ratio_db
from .result import Measurement
from .talk import FAR_ONLY

LEAST_LEFT_S, LISTED_TIMES = 0.3, 5


def diagnose(found: Measurement, bands: EchoBands, mic_channels: int) -> Iterator[str]:
    yield from _echo_left(found)
    yield from _result(found, bands)
    yield from _timing(found)
    yield from _hardware(found, bands)
    if mic_channels > 1:
        yield f"The mic has {mic_channels} channels; only the first was measured."


def _echo_left(found: Measurement) -> Iterator[str]:
    if found.echo_left_s and found.echo_left_s >= LEAST_LEFT_S:
        longest = sorted(sorted(found.echo_left_times_s, key=lambda span: span[0] - span[1])[:LISTED_TIMES])
        times = ", ".join(f"{start_s:.1f} to {end_s:.1f} s" for start_s, end_s in longest)
        more = f", and at {count} other times" if (count := len(found.echo_left_times_s) - len(longest)) else ""
        yield f"Echo is left for {found.echo_left_s:.1f} s: from {times}{more}."


def _result(found: Measurement, bands: EchoBands) -> Iterator[str]:
    silent = [name for name in ("mic", "far") if not found.details.powers[name].any()]
    if silent:
        yield f"The {silent[0].replace('far', 'far end')} is silent, so there is no echo and no ERLE."
    elif not found.echo_found:
        yield "No echo of the far end was found in the mic, so there is no ERLE: headphones, or the wrong file?"
    elif found.erle_db is None:
        yield (
            "There is no ERLE: the far end never plays alone, or its echo is too distorted to tell from a voice. "
            "Record a few seconds without talking, with the system's own voice processing off."
        )
    elif found.far_only_s < 2:
        yield f"The ERLE rests on only {found.far_only_s:.1f} s: record more of the far end alone."
    if found.voice_lost_db is not None and found.voice_lost_db > 20:
        yield "The local voice is lost: the output is muted while the local person talks, so ERLE means little."
    elif found.voice_lost_db is not None and found.voice_lost_db > 3:
        yield f"The local voice is turned down by {found.voice_lost_db:.0f} dB: the canceller cuts it with the echo."
    far_only = found.details.who == FAR_ONLY
    echo_erle_db = ratio_db(bands.heard, bands.left, far_only)
    over_noise = bands.left[far_only].sum() > OVER_NOISE * bands.noise[far_only].sum()
    if found.noise_limited:
        yield "Room noise limits the ERLE: what is left is within 6 dB of the noise, so the echo may be lower still."
    elif found.erle_db is not None and found.noise_dbfs is not None and _level_db(found, "out") < found.noise_dbfs:
        yield "The output falls below the room's noise, so the ERLE counts noise that was removed as well as echo."
    elif echo_erle_db is not None and echo_erle_db < 20 and over_noise:
        yield f"In the bands that hold echo, the output is only {echo_erle_db:.0f} dB below the mic: echo can be heard."
    elif found.erle_db is not None and found.erle_db < 20:
        yield "Other sound, such as rumble, limits the ERLE: read it by octave band."
    if found.convergence_s is not None and found.convergence_s > 3:
        yield f"The canceller needs {found.convergence_s:.1f} s of echo to converge."
    if found.run == "whole recording":
        yield "This output had the whole recording in hand, so it has no convergence. --live measures a call's."
    if found.latency_ms is None:
        yield "The output has nothing in common with the mic, so its latency is unknown and was taken as zero."


def _timing(found: Measurement) -> Iterator[str]:
    if found.delay_ms is not None and found.delay_ms < 0:
        yield "The echo comes before the far end: the files are swapped or began apart. No live canceller can use that."
    elif found.delay_ms is not None and found.delay_ms > 500:
        yield f"The echo is {found.delay_ms:.0f} ms late, more than many cancellers search: look for extra buffering."
    if found.jumps:
        at_s, size_ms = found.jumps[0]
        times = "once" if len(found.jumps) == 1 else f"{len(found.jumps)} times, first"
        yield f"The delay jumps {times} by {size_ms:+.0f} ms near {at_s:.1f} s: if nothing moved, try larger buffers."
    if found.drift_ppm is not None and abs(found.drift_ppm) > 20:
        yield f"The two clocks drift by {found.drift_ppm:+.0f} ppm: play and record on one device if you can."
    if found.dropouts:
        times = "once" if found.dropouts == 1 else f"{found.dropouts} times"
        yield f"The mic drops out {times}: try larger buffers, and turn off any noise gate."


def _hardware(found: Measurement, bands: EchoBands) -> Iterator[str]:
    if found.clipping_percent >= 1:
        yield f"The mic clips {found.clipping_percent:.0f}% of the time: lower its gain."
    if found.erl_db is not None and found.erl_db < -6:
        yield f"The echo is {-found.erl_db:.0f} dB louder than the far end: turn the loudspeaker or the mic down."
    if found.tail_ms is not None and found.tail_ms > 220:
        yield f"The room rings for {found.tail_ms:.0f} ms or more: bring the mic closer, or soften the room."
    if found.erle_db is None or found.noise_dbfs is None:
        return
    if not bands.is_explained and _level_db(found, "mic") > found.noise_dbfs + 10:
        yield "No linear filter explains the echo: keep the device still, and turn off the system's voice processing."


def _level_db(found: Measurement, signal: str) -> float:
    """While only the far end talks."""
    return float(decibels(found.details.powers[signal][found.details.who == FAR_ONLY].mean()))
