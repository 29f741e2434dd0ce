"""Clean a long recording in parts, each with a canceller of its own, so that several cores can share the work.

The seams depend only on the recording, so the samples are the same on any number of cores.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import pairwise

import numpy as np

from ..canceller import EchoCanceller
from ..cores import core_count
from ..dsp.track import Cursor, Excerpts, Track, ahead, threads
from ..samples import Floats
from .feeder import FIRST_REHEARSAL_S, PRE_ROLL_S, Feeder, Schedule, Step, Tracks, spans
from .room_noise import room_noise
from .spectra import LEVEL_S, WINDOW_S
from .timemap import Stretch

PART_S = 150  # shorter parts take less memory, and more time to learn again
LEEWAY_S = 30  # either way, within which a seam goes where the echo is clearest
MAX_SAMPLES_PER_S = 200_000  # of both tracks; the parts of a larger format would take too much memory
MAX_THREADS = 3  # more would wait for the one that reads and writes
BEFORE_S, AFTER_S = PRE_ROLL_S + 1, FIRST_REHEARSAL_S + 1  # that a feeder may read beyond its part


def steps_in_parts(
    new_canceller: Callable[[], EchoCanceller],
    mic: Track,
    far: Track,
    mic_levels: Floats,
    schedule: Schedule | None,
    stretches: list[Stretch],
) -> Iterator[Step]:
    """The tracks are at one rate."""

    def feeder(tracks: Tracks, rehearsed: Tracks, noise: Floats) -> Feeder:
        canceller = new_canceller()
        canceller.talk_evidence(0)  # the summary needs it from the start
        canceller.learn_noise(noise)
        return Feeder(canceller, tracks, rehearsed, schedule)

    seams = [round(at_s * mic.rate) for at_s in seams_s(stretches, mic.frames / mic.rate)]
    if not seams or mic.rate * (mic.channels + far.channels) > MAX_SAMPLES_PER_S:
        whole = feeder(Tracks.of(mic, far), Tracks.of(mic, far), room_noise(mic, mic_levels))
        yield from ahead(whole.steps(stretches, 0, mic.frames))
        return

    def clean(tracks: Tracks, start: int, end: int) -> list[Step]:
        first = round(start / mic.rate / LEVEL_S)
        own = Track.of(tracks.mic.read(at := round(first * LEVEL_S * mic.rate), end - at), mic.rate)
        return list(feeder(tracks, tracks, room_noise(own, mic_levels[first:])).steps(stretches, start, end))

    lookback, before, after = (round(seconds * mic.rate) for seconds in (BEFORE_S + AFTER_S + 2, BEFORE_S, AFTER_S))
    mic_cursor, far_cursor, cores = Cursor(mic, lookback), Cursor(far, lookback), min(core_count(), MAX_THREADS)
    coming = deque[Future[list[Step]]]()
    with threads(cores) as pool:
        for start, end in pairwise([0, *seams, mic.frames]):
            played = [_far_span(*span, mic.rate) for span in spans(stretches, start, end, mic.rate)]
            tracks = Tracks(
                Excerpts(mic_cursor, [(start - before, end + after)]),
                Excerpts(far_cursor, [(first - before, last + after) for first, last in played]),
            )
            coming.append(pool.submit(clean, tracks, start, end))
            del tracks  # or this part would stay in memory while the next is read
            if len(coming) > cores:
                yield from coming.popleft().result()
        while coming:
            yield from coming.popleft().result()


def seams_s(stretches: list[Stretch], length_s: float) -> list[float]:
    """Each is where a new canceller finds the best seconds to learn from."""
    strengths = np.zeros(int(length_s / WINDOW_S) + 1)
    for stretch in stretches:
        for sighting in stretch.sightings:
            strengths[sighting.window] = np.log1p(sighting.strength)
    windows, leeway = round(FIRST_REHEARSAL_S / WINDOW_S), round(LEEWAY_S / WINDOW_S)
    clarity = np.convolve(strengths, np.ones(windows))[windows - 1 :]
    firsts = (round(at_s / WINDOW_S) - leeway for at_s in np.arange(PART_S, length_s - PART_S / 2, PART_S))
    return [(first + int(clarity[first : first + 2 * leeway].argmax())) * WINDOW_S for first in firsts]


def _far_span(stretch: Stretch, start: int, end: int, rate: int) -> tuple[int, int]:
    offsets_s = [sighting.offset_s for sighting in stretch.sightings_between(start / rate, end / rate)]
    return start - round(max(offsets_s) * rate), end - round(min(offsets_s) * rate)
