"""The subband tensor filter: three small factors that learn from one error.

    echo[band] = shared gain and delay * sum over lag, j of path[band, lag] * curve[j] * term[j, band, lag]

In: the frames of the mic and of the aligned far end. Out: `Bands`, the drift and the bulk delay.
On each hop, pair.py calls `take_far`, `predict` and `learn`.

The coupled factors come from RLS-TOT, and the loudspeaker curve ahead of the path from tensor-LMS.
The main path is long and adapts slowly, which cancels deeply; a short shadow filter follows movement.
"""

from ....compiled.jit import TINY, kernel
from ....compiled.lanes import WIDTH, Lanes, get, larger, pair, power, put, read, spread, total, write
from ....compiled.records import Records
from ....dsp.stft import FAR, FAR_NOW, HOPS_PER_S, MIC, ROWS, SIDE, Frames, analyse_all
from ..interface import Bands, Link, pass_through
from . import compression, curve, kalman, shadow, shared
from .drift import follow_drift, phasor, rotate_paths
from .kalman import HEAD_LAGS, RING_HOPS
from .powers import ENVELOPE_DECAY, pass_unmodelled, report_powers, report_side_powers
from .shared import CURVE, DELAY, DELAY_STEPS_PER_HOP, DRIFT, GAIN, SLOPES
from .start import warm_up
from .state import VOICE_TILES, Common, SideTile, Subband, Tile
from .stereo import store_side, update_joint_covariance

ECHO_ROW = ROWS - 1

CONVERGENCE_S = 4.0  # after a restart, for which the filter adapts more often than usual
CALM_S = 7.0  # the same, until it may adapt less often; sooner saves work, and leaves the path less exact

# The main path's process noise. More follows a change sooner, and cancels a still room less deeply.
PROCESS_NOISE = 1e-5  # of a tap's power, on each hop
PROCESS_NOISE_FLOOR = 1e-7  # of the band's path energy, on each hop, so that a tap at zero can grow
MEAN_ENERGY_SHARE, COUPLING_SHARE = 0.1, 1e-4  # added to that energy, so that a band with no path can grow one
SHADOW_LEAD_BOOST = 1000  # times the process noise, while the shadow filter is well ahead
TREBLE_BOOST = 10  # times the process noise above VOICE_TILES, where there is no shadow filter
CEILING_OVER_ENERGY = 4  # a variance stops growing at this many times the mean path energy, or at the coupling
NEAR_SMOOTHING = 0.3  # of the near end's power, on each step: about 15 ms
SPARSE_NEAR_SMOOTHING = 0.5  # the same for tiles that do not step on every hop, so that it still follows a voice

# The shadow filter.
SHADOW_PERIOD_HOPS, IDLE_SHADOW_PERIOD_HOPS = 2, 8  # between steps; when behind, it only adapts to the local voice
COMPARISON_SMOOTHING = 0.05  # of the two errors' shares, a hop: about 100 ms
LEAD_RATIO, LEAD_SLOPE = 0.95, 4  # its lead rises from 0 to 1 as its error falls from 0.95 to 0.7 of the main one
CHANGING_LEAD = 0.2  # above this, the path is changing and the tiles that step rarely do so twice as often

# The shared factor.
CURRENT_ERROR_SHARE = 0.5  # of this hop's error power, the least measurement noise, which covers a voice's onset
EVIDENCE_WEIGHT = 0.2  # of a band in a hop, since neighbouring frames and bands repeat each other
MIN_LEVEL_RATIO, MAX_LEVEL_RATIO = 0.25, 2  # the curve is learned afresh when the far end's peak leaves this range
CURVE_PERIOD_HOPS = 2  # between steps of the curve
LEVEL_FLOOR = 1e-6  # of full scale, which keeps the curve's terms finite in silence


CONVERGENCE_HOPS, CALM_HOPS = round(CONVERGENCE_S * HOPS_PER_S), round(CALM_S * HOPS_PER_S)


@kernel
def take_far(filter: Subband, link: Link, has_side: bool, frames: Frames) -> None:
    common = filter.common[0]
    common.is_calm = link.is_settled and common.age_hops > CALM_HOPS and common.shadow_lead == 0
    store_far(common, filter.tiles, link, has_side, frames)
    common.side_live_hops = store_side(filter.sides, frames, common.newest, common.side_live_hops)


@kernel
def predict(filter: Subband, link: Link, frames: Frames, bands: Records[Bands]) -> None:
    """Put the echo estimate in ECHO_ROW."""
    if not link.is_frozen:
        warm_up(filter.common[0], filter.tiles, filter.sides, frames)
    predict_tiles(filter.common[0], filter.tiles, filter.sides[: live_sides(filter)], frames, bands)


@kernel
def learn(filter: Subband, link: Link, delay: int, frames: Frames, bands: Records[Bands]) -> int:
    """Fill `bands`, and return the bulk delay as drift has moved it."""
    common, tiles, sides = filter.common[0], filter.tiles, filter.sides[: live_sides(filter)]
    learn_shared(common, tiles, link, frames, bands)
    learn_paths(common, tiles, sides, link, bands)
    pass_unmodelled(common, len(tiles), frames, bands)
    common.age_hops += 1
    return follow_drift(common, tiles, sides, delay)


@kernel
def skip_silence(filter: Subband, link: Link, delay: int, frames: Frames, bands: Records[Bands]) -> int:
    """With the far end long silent there is nothing to cancel or learn, but the clocks go on drifting."""
    common = filter.common[0]
    pass_through(frames, bands, 0.0)
    for t in range(len(bands)):
        write(frames.spectra, FAR, t * WIDTH, pair(0, 0))
        write(frames.spectra, FAR_NOW, t * WIDTH, pair(0, 0))
        write(frames.spectra, SIDE, t * WIDTH, pair(0, 0))
    if not link.learns:
        return delay
    shared.advance(common.shared)
    for t, tile in enumerate(filter.tiles):
        rotate_paths(tile, filter.sides, t, phasor(get(tile.radians) * common.shared.value[DRIFT]))
    return follow_drift(common, filter.tiles, filter.sides, delay)


@kernel
def drift(filter: Subband) -> float:
    """Seconds of delay gained a second."""
    return float(filter.common[0].shared.value[DRIFT] / DELAY_STEPS_PER_HOP)


@kernel
def live_sides(filter: Subband) -> int:
    return len(filter.sides) if filter.common[0].side_live_hops else 0


@kernel
def store_far(common: Common, tiles: Records[Tile], link: Link, has_side: bool, frames: Frames) -> None:
    """Analyse the frames, and store the far end as the loudspeaker plays it."""
    if not MIN_LEVEL_RATIO * common.level < link.far_peak + LEVEL_FLOOR < MAX_LEVEL_RATIO * common.level:
        common.level = link.far_peak + LEVEL_FLOOR
        shared.reset_covariance(common.shared, CURVE, SLOPES)
    curve.expand(frames, common.level)
    analyse_all(frames, has_side)
    newest = common.newest = (common.newest - 1) % RING_HOPS
    curve_hops = CURVE_PERIOD_HOPS << common.is_calm
    for t, tile in enumerate(tiles):
        if t < VOICE_TILES:  # older frames go through the latest curve only on some hops
            curve.play(tile, frames.spectra, t * WIDTH, newest, common.shared, 1 if newest % curve_hops else HEAD_LAGS)
        else:
            put(tile.played, read(frames.spectra, FAR, t * WIDTH), newest)
        far_power = power(get(tile.played, newest)) + power(read(frames.spectra, SIDE, t * WIDTH))
        put(tile.far_envelope, larger(ENVELOPE_DECAY * get(tile.far_envelope) + TINY, far_power))


@kernel
def period_hops(common: Common, tile: Tile) -> int:
    """Tiles that step rarely do so twice as often while there is much to learn."""
    if common.is_calm:
        return 2 * tile.period_hops
    is_doubled = tile.period_hops > 2 and (common.age_hops < CONVERGENCE_HOPS or common.shadow_lead > CHANGING_LEAD)
    return int(tile.period_hops >> is_doubled)


@kernel
def is_due(common: Common, tile: Tile, t: int) -> bool:
    """The tiles' steps are staggered, so that every hop costs the same."""
    return bool((common.newest + t) & (period_hops(common, tile) - 1) == 0)


@kernel
def predict_tiles(
    common: Common, tiles: Records[Tile], sides: Records[SideTile], frames: Frames, bands: Records[Bands]
) -> None:
    for t, tile in enumerate(tiles):
        tail = kalman.predict(tile.main, tile.played, common.newest, HEAD_LAGS, tile.lags)
        if len(sides):
            tail += kalman.predict(sides[t].path, sides[t].played, common.newest, 0, tile.lags)
        head = kalman.predict(tile.main, tile.played, common.newest, 0, min(tile.lags, HEAD_LAGS))
        if t < VOICE_TILES:
            put(tile.over_shadow, head - kalman.predict(tile.shadow, tile.played, common.newest, 0, HEAD_LAGS))
        echo = head + tail
        if is_due(common, tile, t) and len(sides):
            put(tile.residual_power, update_joint_covariance(tile, sides[t], common.newest))
        elif is_due(common, tile, t):
            put(tile.residual_power, kalman.update_covariance(tile.main, tile.played, common.newest, tile.lags))
        put(tile.slopes, echo, GAIN)
        put(tile.slopes, echo * pair(0, 0 - get(tile.radians)), DELAY)
        put(bands[t].mic, read(frames.spectra, MIC, t * WIDTH))
        write(frames.spectra, ECHO_ROW, t * WIDTH, echo)


@kernel
def learn_shared(common: Common, tiles: Records[Tile], link: Link, frames: Frames, bands: Records[Bands]) -> None:
    shared.advance(common.shared)
    for t, tile in enumerate(tiles):
        unclipped = read(frames.spectra, MIC, t * WIDTH)
        error = unclipped - get(tile.slopes, GAIN) - get(tile.other_echo)
        put(bands[t].steady_error, error)
        put(bands[t].clipped_power, power(unclipped - get(bands[t].mic)))
        if t < VOICE_TILES:
            noise = residual_power(tile) + larger(get(tile.main.near_power), CURRENT_ERROR_SHARE * power(error)) + TINY
            shared.observe(common.shared, tile.slopes, error, EVIDENCE_WEIGHT * (1 - link.is_frozen) / noise)
    shared.solve(common.shared)


@kernel
def learn_paths(
    common: Common, tiles: Records[Tile], sides: Records[SideTile], link: Link, bands: Records[Bands]
) -> None:
    """Finish each tile's results, and step its main path and its shadow filter."""
    value, ceiling = common.shared.value, max(common.coupling, CEILING_OVER_ENERGY * common.mean_energy)
    shadow_hops = shadow_period_hops(common, link)
    main_error_share = shadow_error_share = all_energy = spread(0)
    for t, tile in enumerate(tiles):
        band = bands[t]
        error = apply_shared_step(common, tile, t, band)
        rotation = (1 + value[GAIN]) * phasor(get(tile.radians) * (value[DELAY] + value[DRIFT]))
        if link.is_cancelling:
            put(tile.converged_energy, get(tile.main.energy))
        energy = larger(get(tile.main.energy), get(tile.converged_energy))
        floor_energy = energy + (MEAN_ENERGY_SHARE * common.mean_energy + COUPLING_SHARE * common.coupling)
        report_powers(common, tile, energy, band)
        if len(sides):
            floor_energy += get(sides[t].path.energy)
            report_side_powers(tile, sides[t], common.newest, band)
        if t < VOICE_TILES and not link.is_frozen:
            shadow_error = error + get(tile.over_shadow)
            if (common.newest + t) & (shadow_hops - 1) == 1:
                shadow.adapt(tile, common.newest, shadow_error, floor_energy, ceiling, common.shadow_lead)
            put(band.error, shadow.blend(tile, error, shadow_error))
            weight = 1 / (power(error) + power(shadow_error) + get(tile.main.near_power) + TINY)
            main_error_share += weight * power(error)
            shadow_error_share += weight * power(shadow_error)
            all_energy += energy
        if is_due(common, tile, t):
            adapt_main(common, tile, sides, t, link, error, floor_energy, ceiling)
        rotate_paths(tile, sides, t, rotation)
    if not link.is_frozen:
        common.mean_energy = total(all_energy) / (VOICE_TILES * WIDTH)
        compare_errors(common, main_error_share, shadow_error_share)
        for t, tile in enumerate(tiles[:VOICE_TILES]):  # in a short loop, one tile's divisions overlap with the next's
            put(bands[t].error, compression.follow(tile.compression, get(bands[t].error), get(tile.slopes, GAIN)))


@kernel
def residual_power(tile: Tile) -> Lanes:
    """Of both filters, or each would correct the whole of an error that they share."""
    return get(tile.residual_power) + get(tile.other_residual_power)


@kernel
def shadow_period_hops(common: Common, link: Link) -> int:
    is_behind = common.shadow_error_share > common.main_error_share
    is_idle = link.is_settled and common.age_hops > CONVERGENCE_HOPS and is_behind
    return IDLE_SHADOW_PERIOD_HOPS if is_idle else SHADOW_PERIOD_HOPS


@kernel
def apply_shared_step(common: Common, tile: Tile, t: int, band: Bands) -> Lanes:
    """Correct the error, to first order, for the step that the shared factor has just taken."""
    error = get(band.steady_error)
    for i in range(SLOPES if t < VOICE_TILES else CURVE):
        error -= common.shared.step[i] * get(tile.slopes, i)
    put(band.steady_error, error)
    put(band.error, error)
    return error


@kernel
def adapt_main(
    common: Common,
    tile: Tile,
    sides: Records[SideTile],
    t: int,
    link: Link,
    error: Lanes,
    floor_energy: Lanes,
    ceiling: float,
) -> None:
    """One Kalman step of the main path, and of the side path if it is playing."""
    smoothing = NEAR_SMOOTHING if period_hops(common, tile) == 1 else SPARSE_NEAR_SMOOTHING
    inflation = kalman.CALM_NOISE_INFLATION if common.is_calm else kalman.NOISE_INFLATION
    scale = kalman.step_scale(tile.main, error, residual_power(tile), smoothing, inflation)
    scale *= 1 - link.is_frozen
    treble_boost = 1 if t < VOICE_TILES else TREBLE_BOOST
    boost = (1 + SHADOW_LEAD_BOOST * common.shadow_lead) * period_hops(common, tile) * treble_boost
    boost *= 1 - link.is_frozen
    floor = PROCESS_NOISE_FLOOR * boost * floor_energy
    kalman.learn(tile.main, error, scale, tile.lags, spread(PROCESS_NOISE * boost), floor, ceiling)
    if len(sides):
        kalman.learn(sides[t].path, error, scale, tile.lags, spread(PROCESS_NOISE * boost), floor, ceiling)


@kernel
def compare_errors(common: Common, main_error_share: Lanes, shadow_error_share: Lanes) -> None:
    """Work out how far the shadow filter is ahead of the main path."""
    common.main_error_share += COMPARISON_SMOOTHING * (total(main_error_share) + TINY - common.main_error_share)
    common.shadow_error_share += COMPARISON_SMOOTHING * (total(shadow_error_share) + TINY - common.shadow_error_share)
    common.shadow_lead = min(max(LEAD_SLOPE * (LEAD_RATIO - common.shadow_error_share / common.main_error_share), 0), 1)
