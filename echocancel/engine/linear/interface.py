"""What the pipeline asks of a linear filter, and what the two pass each other on every hop."""

from typing import Annotated, NamedTuple, Protocol

from ...compiled.jit import dispatched, kernel
from ...compiled.lanes import WIDTH, Lanes, complex_field, power, put, read, real_field
from ...compiled.records import Float32, Record, Records
from ...dsp.stft import MIC, Frames, analyse
from ...samples import Floats

SLOTS = 3  # echo paths that a filter remembers


class Bands(Record):
    """One tile of a filter's results."""

    mic: Annotated[Floats, complex_field()]
    error: Annotated[Floats, complex_field()]  # the linear output
    steady_error: Annotated[Floats, complex_field()]  # a second error, from the filter's long memory alone
    residual_echo_power: Annotated[Floats, real_field()]  # that the filter expects to have missed
    path_echo_power: Annotated[Floats, real_field()]  # that the path would give, phases aside
    tail_echo_power: Annotated[Floats, real_field()]  # the same, of the far end that is passing the path's last lag
    clipped_power: Annotated[Floats, real_field()]  # that the mic lost to clipping


class Link(Record):
    """What the pipeline and the filter tell each other."""

    # To the filter:
    learns: bool  # if false, only take in the far end, and leave the bands alone
    is_frozen: bool  # cancel with the path as it is
    is_cancelling: bool  # its last results were good
    is_settled: bool  # it has long had the echo, and its estimate still fits
    mic_peak: Float32  # the largest recent sample
    far_peak: Float32
    audible_hops: int  # for which an echo of what has been played could still be heard
    peak_offset: int  # samples from the bulk delay to the echo's peak, as of the last restart
    has_side: bool  # there is something in the frames' SIDE row
    has_second: bool  # run a second path
    second_is_loop: bool  # its reference is the canceller's own output, and not the far end
    second_is_new: bool  # start it afresh; the filter clears this
    # Both ways:
    delay: int  # samples of bulk delay; a filter that follows drift may move it, but not below zero
    second_delay: int  # the same for the second path
    # From the filter:
    allows_second: bool
    first_error_share: float  # the error's power, over what it would be without the first path
    second_error_share: float  # the same for the second
    drift: float  # seconds of delay gained a second


class DelayLines(NamedTuple):
    mic: Floats
    far: Floats
    side: Floats  # empty if the far end is mono
    out: Floats  # the canceller's own
    echo: Floats  # a per-sample filter's estimates, for the hop so far


class Filter(Protocol):
    """A named tuple of arrays, with these kernels."""

    def flow(self, link: Link, lines: DelayLines, end: int) -> None:
        """Cancel the samples up to `end`, within a hop, if the filter can do that without latency."""

    def step(self, link: Link, lines: DelayLines, end: int, frames: Frames, bands: Records[Bands]) -> None:
        """Take the hop up to `end`, analyse the rows before SPARE of `frames`, and fill `bands`."""

    def restart(self) -> None:
        """Forget the echo path."""

    def keep(self, slot: int) -> None:
        """Remember the echo path."""

    def recall(self, slot: int) -> None:
        """Go back to a remembered path."""


flow, step = dispatched(Filter.flow), dispatched(Filter.step)
restart, keep, recall = dispatched(Filter.restart), dispatched(Filter.keep), dispatched(Filter.recall)


@kernel
def pass_through(frames: Frames, bands: Records[Bands], echo_share: float) -> None:
    """The results of a filter that removes nothing, and takes that share of the mic's power for possible echo."""
    analyse(frames, MIC, MIC + 1)
    for t, band in enumerate(bands):
        mic = read(frames.spectra, MIC, t * WIDTH)
        pass_tile(band, mic, echo_share * power(mic))


@kernel
def pass_tile(band: Bands, mic: Lanes, residual_echo_power: Lanes) -> None:
    put(band.mic, mic)
    put(band.error, mic)
    put(band.steady_error, mic)
    put(band.residual_echo_power, residual_echo_power)
    put(band.path_echo_power, 0)
    put(band.tail_echo_power, 0)
    put(band.clipped_power, 0)
