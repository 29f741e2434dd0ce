"""What the pipeline asks of a filter, and what the two pass each other on every hop."""

from typing import NamedTuple, Protocol

import numpy as np

from ..framing import MIC, Frames, analyse
from ..jit import Record, Records, kernel, method, record
from ..lanes import WIDTH, Lanes, complex_field, power, put, read, real_field
from ..samples import Floats

BANDS = record(  # one tile of a filter's results
    mic=complex_field(),
    error=complex_field(),  # the linear output
    steady_error=complex_field(),  # a second error, from the filter's long memory alone
    doubt=real_field(),  # the echo power that the filter expects to have missed
    reach=real_field(),  # the echo power that the path would give, phases aside
    beyond=real_field(),  # the same, of the far end that is just passing the path's last lag
    clipped=real_field(),  # the power that the mic lost to clipping
)

LINK = record(
    # To the filter:
    learn=np.bool_,  # if false, only take in the far end, and leave the bands alone
    is_frozen=np.bool_,  # cancel with the path as it is
    cancelling=np.bool_,  # its last results were good
    is_settled=np.bool_,  # it has long had the echo, and its estimate still fits
    mic_peak=np.float32,  # the largest recent sample
    far_peak=np.float32,
    audible_hops=np.int64,  # for which an echo of what has been played could still be heard
    peak=np.int64,  # samples from the bulk delay to the echo's peak, as of the last restart
    has_side=np.bool_,  # there is something in the frames' SIDE row
    # Both ways:
    delay=np.int64,  # samples of bulk delay; a filter that follows drift may move it, but not below zero
    # From the filter:
    drift=np.float64,  # seconds of delay gained a second
)


class Tapes(NamedTuple):
    mic: Floats
    far: Floats
    side: Floats  # empty if the far end is mono
    echo: Floats  # a per-sample filter's estimates, for the hop so far


class Filter(Protocol):
    """A named tuple of arrays, with these kernels."""

    def flow(self, link: Record, tapes: Tapes, end: int) -> None:
        """Cancel the samples up to `end`, within a hop, if the filter can do that without latency."""

    def step(self, link: Record, tapes: Tapes, end: int, frames: Frames, bands: Records) -> None:
        """Take the hop up to `end`, analyse the rows before SPARE of `frames`, and fill `bands`."""

    def restart(self) -> None:
        """Forget the echo path."""

    def recall(self) -> None:
        """Go back to the last path that cancelled well."""


@kernel
def pass_through(frames: Frames, bands: Records, echo_share: float) -> None:
    """The results of a filter that removes nothing, and takes that share of the mic's power for possible echo."""
    analyse(frames, MIC, MIC + 1)
    for t, band in enumerate(bands):
        mic = read(frames.spectra, MIC, t * WIDTH)
        pass_tile(band, mic, echo_share * power(mic))


@kernel
def pass_tile(band: Record, mic: Lanes, doubt: Lanes) -> None:
    put(band.mic, mic)
    put(band.error, mic)
    put(band.steady_error, mic)
    put(band.doubt, doubt)
    put(band.reach, 0)
    put(band.beyond, 0)
    put(band.clipped, 0)


for _kernel in Filter.flow, Filter.step, Filter.restart, Filter.recall:
    method(_kernel.__name__, _kernel)
