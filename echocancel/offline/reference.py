"""Take the local voice out of a far track in which it would mislead the canceller, as when two mics hear each other.

That is echo cancelling with the tracks swapped. Each of the two filters learns only while its own source leads.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..canceller import EchoCanceller
from ..dsp.track import Track
from ..samples import Floats
from .feeder import LATENCY_MS, Feeder, Schedule, Tracks
from .ridges import FULL_STRENGTH, Sighting
from .routes import CLOSE_S, Route, Verdict
from .spectra import LEVEL_S, WINDOW_S
from .timemap import Stretch
from .turns import Turns, widened

SIGHTED_LOOP_GAIN = 0.005  # the echo of a returned voice shows under the voice itself if it is this strong
PLAYED_SHARE = 0.3  # of the voice's windows, in which its echo then shows
SAME_GAP_S = 0.03  # a sighting this near the voice's place beside the echo is the voice's


def clean_reference(
    mic: Track, far: Track, routes: list[Route], stretches: list[Stretch]
) -> tuple[Track, Schedule | None]:
    """The far end to cancel with, and how. The tracks are at one rate, and `stretches` are the echo's."""
    voices = [route for route in routes if route.verdict is not Verdict.ECHO and _gaps_s(route)]
    returns = sorted((one for route in voices for one in _beside(stretches, route)), key=lambda one: one.start_s)
    if not returns:
        return far, None
    turns = Turns(mic, far, stretches, returns)
    echoing = {one.window for stretch in stretches for one in stretch.sightings}
    echo_gain = max(stretches, key=lambda stretch: len(stretch.sightings)).gain
    if any(_misleads(route, echoing, echo_gain) for route in voices):
        far = _without_voice(mic, far, [stretch.reversed() for stretch in returns], turns)
    return far, Schedule(learns=turns.far_leads, spares_voice=widened(turns.local_leads, 1) & ~turns.far_leads)


def _without_voice(mic: Track, far: Track, swapped: list[Stretch], turns: Turns) -> Track:
    """The filter's output is used only while the local voice sounds, as the mic's echo would spoil the rest.

    While the voice is alone the far end is muted, since even what the filter leaves of it would mislead.
    """
    cell_frames = LEVEL_S * far.rate
    flags = np.zeros((3, int(far.frames / cell_frames) + 1), bool)  # in the far track's time
    for stretch in swapped:
        cells = stretch.cells(flags.shape[1])
        in_mic = stretch.far_cells(cells).clip(0, len(turns.local_leads) - 1)
        flags[:, cells] = turns.local_leads[in_mic], turns.local_sounds[in_mic], turns.local_is_alone[in_mic]
    leads, sounds, is_alone = flags
    middles, shares = (np.arange(len(leads)) + 0.5) * cell_frames, np.array([sounds, ~is_alone], float)

    def blocks() -> Iterator[Floats]:
        canceller = EchoCanceller(far.rate, suppress=False, latency_ms=LATENCY_MS)
        feeder = Feeder(canceller, Tracks.of(far, mic.mono()), Tracks.of(far, mic.mono()), Schedule(leads, is_alone))
        for position, whole, out, *_ in feeder.steps(swapped, 0, far.frames):
            filtered, gain = (np.interp(position + np.arange(len(out)), middles, share)[:, None] for share in shares)
            yield (gain * (whole + filtered * (out - whole))).astype(np.float32)

    return replace(far, blocks=blocks)


def _gaps_s(route: Route) -> list[float]:
    return [gap_s for echo, gap_s in route.echoes.items() if echo.verdict is Verdict.ECHO]


def _misleads(route: Route, echoing: set[int], echo_gain: float) -> bool:
    """A returned voice does if it is too close to the echo to be told from it, or if it was never played."""
    windows = {one.window for ridge in route.ridges for one in ridge.sightings if one.strength > FULL_STRENGTH / 2}
    is_played = len(windows & echoing) > PLAYED_SHARE * len(windows)
    return min(_gaps_s(route)) < CLOSE_S or (not is_played and echo_gain > SIGHTED_LOOP_GAIN * route.whole.gain)


def _beside(stretches: list[Stretch], route: Route) -> Iterator[Stretch]:
    """The returned voice's own stretches. A pause moves it as it moves the echo, so they have the same ends."""
    gap_s = _gaps_s(route)[0]
    sightings = sorted(one for ridge in route.ridges for one in ridge.sightings)
    for stretch in stretches:
        first, end = (bisect_left(sightings, (at_s,)) for at_s in (stretch.start_s - WINDOW_S, stretch.end_s))
        own = [
            one
            for one in sightings[first:end]
            if abs(stretch.offset_at(one.window) - gap_s - one.offset_s) < SAME_GAP_S
        ]
        guessed = [Sighting(one.start_s, one.offset_s - gap_s, 0) for one in stretch.sightings]
        yield Stretch(own or guessed, route.whole.gain, stretch.start_s, stretch.end_s)
