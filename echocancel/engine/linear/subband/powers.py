"""The powers of the echo that the subband filter reports to the suppressor, beside its error."""

from ....compiled.jit import TINY, kernel
from ....compiled.lanes import WIDTH, Lanes, get, larger, power, put, read
from ....compiled.records import Records
from ....dsp.stft import MIC, Frames, played_power
from ..interface import Bands, pass_tile
from .kalman import RING_HOPS
from .start import WARM_UP_HOPS
from .state import Common, SideTile, Tile

WARM_UP_RESIDUAL = 100  # times the coupling, reported as residual echo at first, when any echo is possible
ENVELOPE_DECAY = 0.9  # of a held power, a hop: about 50 ms
PEAK_LAG = 3  # the lag whose far end stands for the whole path's; the controller puts the echo's peak just after it
UNMODELLED_GAIN = 5  # the echo's power in bands with no path, over that lower down


@kernel
def report_powers(common: Common, tile: Tile, energy: Lanes, band: Bands) -> None:
    newest, warm_up_gain = common.newest, WARM_UP_RESIDUAL * common.coupling * (1 - common.warm_hops / WARM_UP_HOPS)
    put(band.path_echo_power, energy * power(get(tile.played, (newest + PEAK_LAG) % RING_HOPS)))
    put(band.tail_echo_power, energy * power(get(tile.played, (newest + tile.lags - 1) % RING_HOPS)))
    put(band.residual_echo_power, get(tile.residual_power) + warm_up_gain * get(tile.far_envelope))


@kernel
def report_side_powers(tile: Tile, side: SideTile, newest: int, band: Bands) -> None:
    for field, lag in (band.path_echo_power, PEAK_LAG), (band.tail_echo_power, tile.lags - 1):
        put(field, get(field) + get(side.path.energy) * power(get(side.played, (newest + lag) % RING_HOPS)))


@kernel
def pass_unmodelled(common: Common, first: int, frames: Frames, bands: Records[Bands]) -> None:
    """Where there is no path, the echo is taken to be stronger than lower down, and to ring on."""
    for t in range(first, len(bands)):
        echo_power = larger(
            ENVELOPE_DECAY * get(bands[t].residual_echo_power) + TINY,
            UNMODELLED_GAIN * max(common.mean_energy, common.coupling) * played_power(frames, t),
        )
        pass_tile(bands[t], read(frames.spectra, MIC, t * WIDTH), echo_power)
