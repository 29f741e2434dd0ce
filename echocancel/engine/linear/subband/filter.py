"""The subband tensor filter: three small factors that learn from one error.

    echo[band] = shared gain and delay * sum over lag, j of path[band, lag] * curve[j] * term[j, band, lag]

The coupled factors come from RLS-TOT, and the loudspeaker curve ahead of the path from tensor-LMS.
The path is long and slow, which gives depth; its companion is short and fast, which gives tracking.
"""

from typing import NamedTuple

from ....compiled.jit import TINY, Record, kernel
from ....compiled.lanes import WIDTH, get, larger, pair, power, put, read, spread, total, write
from ....compiled.records import Records, zeros
from ....dsp.stft import FAR, FAR_NOW, MIC, ROWS, SIDE, Frames, analyse_all, played_power
from ..interface import Bands, DelayLines, Link, pass_through, pass_tile
from . import curve, kalman, shadow, shared
from .clipping import unclip
from .drift import follow_drift, phasor, turn_paths
from .kalman import HEAD, LAGS, RING
from .shared import CURVE, DELAY, DRIFT, GAIN, SIZE, SLOPES
from .state import VOICE_TILES, new_tiles
from .stereo import SIDE_TILE, rescale_cross, take_in_side, weigh_both

ECHO_ROW = ROWS - 1
WARM_UP_HOPS, HURRY_HOPS = 60, 800
SLOW_PRIOR, FAST_PRIOR = 0.03, 0.2  # like all variances here, relative to the signals' own levels
WANDER, WANDER_FLOOR = 1e-5, 1e-7


class Subband(NamedTuple):
    core: Records
    tiles: Records
    sides: Records  # empty if the far end is mono

    def flow(self, link: Link, lines: DelayLines, end: int) -> None:
        """Subbands need a whole hop."""

    def step(self, link: Link, lines: DelayLines, end: int, frames: Frames, bands: Records[Bands]) -> None:
        core, tiles = self.core[0], self.tiles
        if not link.audible_hops:
            coast(core, tiles, self.sides, link, frames, bands)
            return
        take_in(core, tiles, link, frames)
        core.side_hops = take_in_side(self.sides, frames, core.newest, core.side_hops)
        live_sides = self.sides if core.side_hops else self.sides[:0]
        if link.learns:
            if not link.is_frozen:
                warm_up(core, tiles, self.sides, frames)
            predict(core, tiles, live_sides, frames, bands)
            unclip(frames, ECHO_ROW, link.mic_peak)
            learn_shared(core, tiles, link, frames, bands)
            learn_paths(core, tiles, live_sides, link, bands)
            follow_drift(core, tiles, live_sides, link)
            pass_top(core, len(tiles), frames, bands)
            core.age_hops += 1
            core.good_hops = (core.good_hops + 1) * link.is_cancelling
            if core.good_hops % 10 == 5:
                keep(core, tiles, live_sides)

    def restart(self) -> None:
        core = self.core[0]
        core.coupling = 1
        core.warm_hops = core.age_hops = core.good_hops = core.mic_energy = core.far_energy = core.strength = 0
        core.slow_share = core.fast_share = core.lead = core.shift_steps = 0
        for i in range(SIZE):
            core.shared.value[i] = 0
        shared.reopen(core.shared, 0, SIZE)
        for t, side in enumerate(self.sides):
            kalman.forget(side.slow, SLOW_PRIOR, self.tiles[t].lags)
            kalman.copy_taps(side.slow.taps, side.kept_taps, LAGS)
            rescale_cross(side, 0)
        for tile in self.tiles:
            kalman.forget(tile.slow, SLOW_PRIOR, tile.lags)
            kalman.forget(tile.fast, FAST_PRIOR, min(tile.lags, HEAD))
            put(tile.doubt, 0)
            put(tile.strength, 0)
            put(tile.overlap, 0)
            put(tile.gap_power, 0)

    def recall(self) -> None:
        core = self.core[0]
        core.shift_steps = core.kept_shift_steps
        core.slow_share = core.fast_share = core.lead = 0
        for i in range(SIZE):
            core.shared.value[i] = core.kept_shared[i]
        core.shared.covariance[DELAY, DELAY] += 1  # the jump is known only to the sample
        for tile in self.tiles:
            kalman.copy_taps(tile.kept_taps, tile.slow.taps, tile.lags)
            kalman.copy_taps(tile.kept_taps, tile.fast.taps, tile.lags)
            put(tile.slow.near_power, 0)
        for side in self.sides:
            kalman.copy_taps(side.kept_taps, side.slow.taps, LAGS)


def new_subband(hop: int, is_stereo: bool, has_suppressor: bool) -> Subband:
    core, tiles = new_tiles(hop, has_suppressor)
    return Subband(core, tiles, zeros(len(tiles) * is_stereo, SIDE_TILE))


@kernel
def coast(core: Record, tiles: Records, sides: Records, link: Link, frames: Frames, bands: Records[Bands]) -> None:
    """With the far end long silent there is nothing to cancel or learn, but the clocks go on drifting."""
    pass_through(frames, bands, 0.0)
    for t in range(len(bands)):
        write(frames.spectra, FAR, t * WIDTH, pair(0, 0))
        write(frames.spectra, FAR_NOW, t * WIDTH, pair(0, 0))
        write(frames.spectra, SIDE, t * WIDTH, pair(0, 0))
    if link.learns:
        shared.advance(core.shared)
        for t, tile in enumerate(tiles):
            turn_paths(tile, sides, t, phasor(get(tile.radians) * core.shared.value[DRIFT]))
        follow_drift(core, tiles, sides, link)


@kernel
def take_in(core: Record, tiles: Records, link: Link, frames: Frames) -> None:
    if not 0.25 * core.level < link.far_peak + 1e-6 < 2 * core.level:
        core.level = link.far_peak + 1e-6
        shared.reopen(core.shared, CURVE, SLOPES)
    curve.expand(frames, core.level)
    analyse_all(frames, link.has_side)
    newest = core.newest = (core.newest - 1) % RING
    for t, tile in enumerate(tiles):
        if t < VOICE_TILES:
            curve.play(tile, frames, t * WIDTH, newest, core.shared, 1 if newest % 2 else HEAD)
        else:
            put(tile.played, read(frames.spectra, FAR, t * WIDTH), newest)
        put(tile.far_envelope, larger(0.9 * get(tile.far_envelope) + TINY, power(get(tile.played, newest))))


@kernel
def warm_up(core: Record, tiles: Records, sides: Records, frames: Frames) -> None:
    """While the far end is first heard, scale the priors to the ratio of the two signals' levels."""
    if core.warm_hops == WARM_UP_HOPS:
        return
    mic_power = far_power = spread(0)
    for t in range(len(tiles)):
        mic_power += power(read(frames.spectra, MIC, t * WIDTH))
        far_power += power(read(frames.spectra, FAR, t * WIDTH))
    if total(far_power) > 1e4 * TINY:
        core.warm_hops += 1
        core.mic_energy += total(mic_power)
        core.far_energy += total(far_power)
        # In the first hops the echo may not have arrived yet.
        coupling = min(max(core.mic_energy / core.far_energy * (1 + 10 / core.warm_hops), 1e-10), 1e10)
        for tile in tiles:
            kalman.rescale(tile.slow, coupling / core.coupling, tile.lags)
            kalman.rescale(tile.fast, coupling / core.coupling, min(tile.lags, HEAD))
        for side in sides:
            kalman.rescale(side.slow, coupling / core.coupling, LAGS)
            rescale_cross(side, coupling / core.coupling)
        core.coupling = coupling


@kernel
def period_hops(core: Record, tile: Record) -> int:
    """The idlest tiles step twice as often while there is much to learn."""
    is_hurried = tile.period_hops > 2 and (core.age_hops < HURRY_HOPS or core.lead > 0.2)
    return int(tile.period_hops >> is_hurried)


@kernel
def is_due(core: Record, tile: Record, t: int) -> bool:
    """Tiles take turns, so that every hop costs the same."""
    return bool((core.newest + t) & (period_hops(core, tile) - 1) == 0)


@kernel
def predict(core: Record, tiles: Records, sides: Records, frames: Frames, bands: Records[Bands]) -> None:
    for t, tile in enumerate(tiles):
        tail = kalman.predict(tile.slow, tile.played, core.newest, HEAD, tile.lags)
        if len(sides):
            tail += kalman.predict(sides[t].slow, sides[t].played, core.newest, 0, tile.lags)
        echo = tail + kalman.predict(tile.slow, tile.played, core.newest, 0, min(tile.lags, HEAD))
        if is_due(core, tile, t) and len(sides):
            put(tile.doubt, weigh_both(tile, sides[t], core.newest))
        elif is_due(core, tile, t):
            put(tile.doubt, kalman.weigh(tile.slow, tile.played, core.newest, tile.lags))
        put(tile.tail, tail)
        put(tile.slopes, echo, GAIN)
        put(tile.slopes, echo * pair(0, 0 - get(tile.radians)), DELAY)
        put(bands[t].mic, read(frames.spectra, MIC, t * WIDTH))
        write(frames.spectra, ECHO_ROW, t * WIDTH, echo)


@kernel
def learn_shared(core: Record, tiles: Records, link: Link, frames: Frames, bands: Records[Bands]) -> None:
    shared.advance(core.shared)
    for t, tile in enumerate(tiles):
        unclipped = read(frames.spectra, MIC, t * WIDTH)
        error = unclipped - get(tile.slopes, GAIN)
        put(bands[t].steady_error, error)
        put(bands[t].clipped_power, power(unclipped - get(bands[t].mic)))
        if t < VOICE_TILES:
            noise = get(tile.doubt) + larger(get(tile.slow.near_power), 0.5 * power(error)) + TINY
            shared.observe(
                core.shared, tile.slopes, error, 0.3 * (1 - link.is_frozen) / noise
            )  # frames and bands overlap
    shared.solve(core.shared)


@kernel
def learn_paths(core: Record, tiles: Records, sides: Records, link: Link, bands: Records[Bands]) -> None:
    newest, value, ceiling = core.newest, core.shared.value, max(core.coupling, 4 * core.strength)
    youth = 100 * core.coupling * (1 - core.warm_hops / WARM_UP_HOPS)  # until then, any echo is possible
    # A companion that is behind only chases the voice, so it idles.
    companion_hops = 4 if link.is_settled and core.age_hops > HURRY_HOPS and core.fast_share > core.slow_share else 2
    slow_share = fast_share = all_strength = spread(0)
    for t, tile in enumerate(tiles):
        band = bands[t]
        error = get(band.steady_error)
        for i in range(SLOPES if t < VOICE_TILES else CURVE):
            error -= core.shared.step[i] * get(tile.slopes, i)
        put(band.steady_error, error)
        put(band.error, error)
        turn = (1 + value[GAIN]) * phasor(get(tile.radians) * (value[DELAY] + value[DRIFT]))

        if link.is_cancelling:
            put(tile.strength, get(tile.slow.energy))
        energy = larger(get(tile.slow.energy), get(tile.strength))
        strength = energy + (0.1 * core.strength + 1e-4 * core.coupling)
        put(band.path_echo_power, energy * power(get(tile.played, (newest + 3) % RING)))
        put(band.tail_echo_power, energy * power(get(tile.played, (newest + tile.lags - 1) % RING)))
        put(band.residual_echo_power, get(tile.doubt) + youth * get(tile.far_envelope))

        if t < VOICE_TILES and not link.is_frozen:
            head = get(tile.slopes, GAIN) - get(tile.tail)
            fast_error = error + head - kalman.predict(tile.fast, tile.played, newest, 0, HEAD)
            if (newest + t) & (companion_hops - 1) == 1:
                shadow.adapt(tile, newest, fast_error, strength, ceiling, core.lead)
            put(band.error, shadow.mix(tile, error, fast_error))
            vote = 1 / (power(error) + power(fast_error) + get(tile.slow.near_power) + TINY)
            slow_share += vote * power(error)
            fast_share += vote * power(fast_error)
            all_strength += energy
        if is_due(core, tile, t):
            scale = kalman.step_scale(tile.slow, error, get(tile.doubt), 0.3 if tile.period_hops == 1 else 0.5)
            scale *= 1 - link.is_frozen
            haste = (1 + 1000 * core.lead) * period_hops(core, tile) * (1 if t < VOICE_TILES else 10)
            haste *= 1 - link.is_frozen
            floor = WANDER_FLOOR * haste * strength
            kalman.learn(tile.slow, error, scale, tile.lags, spread(WANDER * haste), floor, ceiling)
            if len(sides):
                kalman.learn(sides[t].slow, error, scale, tile.lags, spread(WANDER * haste), floor, ceiling)
        turn_paths(tile, sides, t, turn)

    if link.is_frozen:
        return
    core.strength = total(all_strength) / (VOICE_TILES * WIDTH)
    core.slow_share += 0.05 * (total(slow_share) + TINY - core.slow_share)
    core.fast_share += 0.05 * (total(fast_share) + TINY - core.fast_share)
    core.lead = min(max(4 * (0.95 - core.fast_share / core.slow_share), 0), 1)


@kernel
def pass_top(core: Record, first: int, frames: Frames, bands: Records[Bands]) -> None:
    """Where there is no path, the echo is taken to be stronger than lower down, and to ring on."""
    for t in range(first, len(bands)):
        doubt = larger(
            0.9 * get(bands[t].residual_echo_power) + TINY,
            5 * max(core.strength, core.coupling) * played_power(frames, t),
        )
        pass_tile(bands[t], read(frames.spectra, MIC, t * WIDTH), doubt)


@kernel
def keep(core: Record, tiles: Records, sides: Records) -> None:
    core.kept_shift_steps = core.shift_steps
    for i in range(SIZE):
        core.kept_shared[i] = core.shared.value[i]
    for tile in tiles:
        kalman.copy_taps(tile.slow.taps, tile.kept_taps, tile.lags)
    for side in sides:
        kalman.copy_taps(side.slow.taps, side.kept_taps, LAGS)
