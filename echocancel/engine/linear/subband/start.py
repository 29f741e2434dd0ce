"""The subband filter's start: its priors, and the warm-up that scales them to the signals' levels.

Variances are relative to the coupling, the mic's power over the far end's, so levels do not matter.
"""

from ....compiled.jit import TINY, kernel
from ....compiled.lanes import WIDTH, get, power, put, read, spread, total
from ....compiled.records import Records
from ....dsp.stft import HOPS_PER_S, MIC, Frames
from . import compression, kalman, shared
from .kalman import HEAD_LAGS, LAGS
from .shared import SIZE
from .state import Common, SideTile, Subband, Tile
from .stereo import rescale_cross

WARM_UP_S = 0.3  # of far end, over which the coupling is measured
MAIN_PRIOR, SHADOW_PRIOR = 0.03, 0.2  # a tap's variance; more converges sooner, and takes in more of a local voice
MIN_FAR_POWER = 1e4 * TINY  # below this, a hop is silence and does not count towards the warm-up
ARRIVAL_HOPS = 10  # the coupling is raised as if the echo had been missing for 50 ms, since it may not have arrived yet
MIN_COUPLING, MAX_COUPLING = 1e-10, 1e10  # these keep the variances within float32

WARM_UP_HOPS = round(WARM_UP_S * HOPS_PER_S)


@kernel
def restart(filter: Subband) -> None:
    common = filter.common[0]
    common.coupling = 1
    common.warm_hops = common.age_hops = 0
    common.mic_energy = common.far_energy = common.mean_energy = 0
    common.main_error_share = common.shadow_error_share = common.shadow_lead = common.shift_steps = 0
    for i in range(SIZE):
        common.shared.value[i] = 0
    shared.reset_covariance(common.shared, 0, SIZE)
    for t, side in enumerate(filter.sides):
        kalman.forget(side.path, MAIN_PRIOR, filter.tiles[t].lags)
        rescale_cross(side, 0)
    for tile in filter.tiles:
        kalman.forget(tile.main, MAIN_PRIOR, tile.lags)
        kalman.forget(tile.shadow, SHADOW_PRIOR, min(tile.lags, HEAD_LAGS))
        compression.forget(tile.compression)
        put(tile.residual_power, 0)
        put(tile.converged_energy, 0)
        put(tile.error_by_gap, 0)
        put(tile.gap_power, 0)


@kernel
def warm_up(common: Common, tiles: Records[Tile], sides: Records[SideTile], frames: Frames) -> None:
    """While the far end is first heard, scale the priors to the ratio of the two signals' levels."""
    if common.warm_hops == WARM_UP_HOPS:
        return
    mic_power = far_power = spread(0)
    for t, tile in enumerate(tiles):
        mic_power += power(read(frames.spectra, MIC, t * WIDTH) - get(tile.other_echo))
        far_power += power(get(tile.played, common.newest))
        if len(sides):
            far_power += power(get(sides[t].played, common.newest))
    if total(far_power) > MIN_FAR_POWER:
        common.warm_hops += 1
        common.mic_energy += total(mic_power)
        common.far_energy += total(far_power)
        coupling = common.mic_energy / common.far_energy * (1 + ARRIVAL_HOPS / common.warm_hops)
        coupling = min(max(coupling, MIN_COUPLING), MAX_COUPLING)
        for tile in tiles:
            kalman.rescale(tile.main, coupling / common.coupling, tile.lags)
            kalman.rescale(tile.shadow, coupling / common.coupling, min(tile.lags, HEAD_LAGS))
        for side in sides:
            kalman.rescale(side.path, coupling / common.coupling, LAGS)
            rescale_cross(side, coupling / common.coupling)
        common.coupling = coupling
