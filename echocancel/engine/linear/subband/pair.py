"""Two subband filters that learn from one error, for two echoes that lie far apart, such as a laptop's and a TV's.

In and out: as for one (filter.py). Each has its own bulk delay, gain and drift. The second is not touched while the
controller has no use for it.
"""

from typing import NamedTuple

from ....compiled.jit import TINY, kernel
from ....compiled.lanes import WIDTH, get, power, put, spread, total, write
from ....compiled.records import Records, new_records
from ....dsp.delay_line import cut
from ....dsp.stft import FAR, SIDE, SPEECH_TILES, Frames, tile_count
from ..interface import Bands, DelayLines, Link
from . import filter, slots, start
from .clipping import unclip
from .filter import ECHO_ROW
from .shared import GAIN
from .slots import Slots, new_slots
from .state import Subband, new_subband

SHARE_RATE = 0.1  # per hop: about 50 ms


class SubbandPair(NamedTuple):
    first: Subband
    second: Subband
    second_bands: Records[Bands]
    slots: Slots

    def flow(self, link: Link, lines: DelayLines, end: int) -> None:
        """Subbands need a whole hop."""

    def step(self, link: Link, lines: DelayLines, end: int, frames: Frames, bands: Records[Bands]) -> None:
        first, second = self.first, self.second
        if link.second_is_new:
            link.second_is_new = False
            start.restart(second)
        if not link.audible_hops:
            if link.has_second:
                link.second_delay = filter.skip_silence(second, link, link.second_delay, frames, bands)
            link.delay = filter.skip_silence(first, link, link.delay, frames, bands)
            return
        if link.has_second:
            has_side = cut_reference(lines, link.second_is_loop, end - link.second_delay, frames)
            filter.take_far(second, link, has_side, frames)
            cut_reference(lines, False, end - link.delay, frames)
        filter.take_far(first, link, link.has_side, frames)
        if not link.learns:
            return
        filter.predict(first, link, frames, bands)
        if link.has_second:
            predict_second(self, link, frames)
        elif first.common[0].has_other:
            part(first)
        unclip(frames, ECHO_ROW, link.mic_peak)
        link.delay, link.drift = filter.learn(first, link, link.delay, frames, bands), filter.drift(first)
        if link.has_second:
            link.second_delay = filter.learn(second, link, link.second_delay, frames, self.second_bands)
            add_second_results(self, link, bands)

    def restart(self) -> None:
        start.restart(self.first)

    def keep(self, slot: int) -> None:
        slots.keep(self.first, self.slots, slot)

    def recall(self, slot: int) -> None:
        slots.recall(self.first, self.slots, slot)


def new_pair(hop: int, is_stereo: bool, has_suppressor: bool) -> SubbandPair:
    first, second = (new_subband(hop, is_stereo, has_suppressor) for _ in range(2))
    return SubbandPair(first, second, new_records(Bands, tile_count(hop)), new_slots(first))


@kernel
def cut_reference(lines: DelayLines, is_loop: bool, end: int, frames: Frames) -> bool:
    """Return whether there is anything in the SIDE row."""
    cut(lines.out if is_loop else lines.far, end, frames.window, frames.samples[FAR])
    if is_loop or not len(lines.side):
        for i in range(len(frames.window)):
            frames.samples[SIDE, i] = 0
        return False
    return cut(lines.side, end, frames.window, frames.samples[SIDE])


@kernel
def predict_second(pair: SubbandPair, link: Link, frames: Frames) -> None:
    """Each filter is told the other's estimate, and how sure that is."""
    for t, tile in enumerate(pair.first.tiles):
        put(pair.second.tiles[t].other_echo, get(tile.slopes, GAIN))
    filter.predict(pair.second, link, frames, pair.second_bands)
    pair.first.common[0].has_other = True
    for t, first in enumerate(pair.first.tiles):
        second = pair.second.tiles[t]
        for tile, other in (first, second), (second, first):
            put(tile.other_echo, get(other.slopes, GAIN))
            put(tile.other_residual_power, get(other.residual_power))
        write(frames.spectra, ECHO_ROW, t * WIDTH, get(first.slopes, GAIN) + get(second.slopes, GAIN))


@kernel
def part(first: Subband) -> None:
    first.common[0].has_other = False
    for tile in first.tiles:
        put(tile.other_echo, 0 * get(tile.other_echo))
        put(tile.other_residual_power, 0)


@kernel
def add_second_results(pair: SubbandPair, link: Link, bands: Records[Bands]) -> None:
    error_power = without_first = without_second = spread(TINY)
    for t, tile in enumerate(pair.first.tiles):
        band, second = bands[t], pair.second_bands[t]
        put(band.residual_echo_power, get(band.residual_echo_power) + get(second.residual_echo_power))
        put(band.path_echo_power, get(band.path_echo_power) + get(second.path_echo_power))
        put(band.tail_echo_power, get(band.tail_echo_power) + get(second.tail_echo_power))
        if t < SPEECH_TILES:
            error_power += power(get(band.steady_error))
            without_first += power(get(band.steady_error) + get(tile.slopes, GAIN))
            without_second += power(get(band.steady_error) + get(tile.other_echo))
    link.first_error_share += SHARE_RATE * (min(total(error_power) / total(without_first), 2) - link.first_error_share)
    link.second_error_share += SHARE_RATE * (
        min(total(error_power) / total(without_second), 2) - link.second_error_share
    )
