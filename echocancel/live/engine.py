"""Run a canceller on live streams, and look after all that the callbacks must not do themselves."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ..canceller import EchoCanceller, Stats
from ..compiled.jit import entry_point
from ..dsp import ring
from ..errors import EchoCancelError
from ..io.output import check_folder
from ..samples import Floats, decibels
from .callback import JOURNAL_FAR, JOURNAL_MIC, JOURNAL_OUT, count_dropouts, hold_mic, new_callback_state, run_callback
from .lead_detector import LeadDetector
from .load import check_load
from .ports import Callback, Port, Wiring
from .recorder import Recorder

TICK_S = 0.005  # between two rounds of the engine's thread
STOPPED_S = 3  # with no callback, after which a stream has stopped
STOPPED_TICKS = round(STOPPED_S / TICK_S)  # counted in ticks, so that a suspended process does not blame its devices
MUTED_S = 3  # of exact zeros from the start, after which the user is warned
IGNORE_XRUNS_S = 0.5  # streams report some as they start
SWITCH_INTERVAL_S = 0.0005  # the longest that a callback waits for the GIL

# For the status.
METER_S = 0.2  # over which levels are averaged
LOAD_RATE = 0.02  # per callback: about 0.5 s
FAR_TALKS_DBFS = -55

NO_DUPLEX_MIC = np.zeros((0, 1), np.float32)


class Status(NamedTuple):
    seconds: float
    mic_dbfs: float
    far_dbfs: float
    out_dbfs: float
    stats: Stats
    far_talks: bool
    near_talks: bool
    load: float  # the share of the time that the callback takes
    dropouts: int


class Engine:
    """`on_entries` gets the journal (mic, out, far) as it grows, on the engine's own thread."""

    def __init__(
        self,
        wiring: Wiring,
        far_channels: int,
        record: Path | None,
        on_entries: Callable[[Floats], None],
        **options: Any,
    ) -> None:
        if record:
            check_folder(record)
        self.rate, self._wiring, self._record, self._on_entries = wiring.output.rate, wiring, record, on_entries
        self.canceller, self._options = EchoCanceller(self.rate, far_channels=far_channels, **options), options
        check_load(self.canceller)
        mic_rate, far_rate = (wiring.mic or wiring.output).rate, wiring.far and wiring.far.rate
        self.state = new_callback_state(self.canceller.state, self.rate, mic_rate, far_rate, far_channels)
        self._callback_kernel = entry_point(run_callback, self.state, self.state.far, self.state.far, 0.0)
        self._put, _ = ring.compiled()
        self._lead_detector = LeadDetector(self.rate, far_channels) if wiring.far else None
        self.recorder: Recorder | None = None
        self._failure: EchoCancelError | None = None
        self._silent_ticks: dict[str, int] = {}
        self._powers, self._frames, self._xruns, self._load, self._mic_has_sounded = np.zeros(3), 0, 0, 0.0, False

    @contextmanager
    def running(self) -> Iterator[None]:
        wiring, stop = self._wiring, threading.Event()
        with ExitStack() as stack:
            stack.enter_context(_low_latency_interpreter())
            stack.callback(self._finish)
            thread = threading.Thread(target=self._supervise, args=(stop,), name="echocancel", daemon=True)
            for port, target in (wiring.mic, self.state.mic_ring), (wiring.far, self.state.far_ring):
                if port:
                    stack.enter_context(port.open(self._guarded(port, self._ring_writer(target))))
            stack.enter_context(wiring.output.open(self._guarded(wiring.output, self._run_callback, is_output=True)))
            if self._record:  # only now, so that a device that does not open leaves no folder
                shape = self.rate, self.canceller.far_channels, self.canceller.latency
                self.recorder = Recorder(self._record, *shape, self._options)
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            yield

    def check(self) -> None:
        """Raise whatever has stopped the streams."""
        if self._failure:
            raise self._failure

    @property
    def status(self) -> Status:
        mic_dbfs, out_dbfs, far_dbfs = map(float, decibels(self._powers))
        talks = far_dbfs > FAR_TALKS_DBFS, self.canceller.near_talks
        dropouts = self._xruns + count_dropouts(self.state)
        levels = self._frames / self.rate, mic_dbfs, far_dbfs, out_dbfs
        return Status(*levels, self.canceller.stats, *talks, self._load, dropouts)

    def _run_callback(self, block: Floats, duplex_mic: Floats) -> None:
        start_s = perf_counter()
        self._callback_kernel(self.state, duplex_mic, block, start_s)
        self._load += LOAD_RATE * ((perf_counter() - start_s) * self.rate / len(block) - self._load)

    def _ring_writer(self, target: ring.Ring) -> Callable[[Floats, Floats], None]:
        return lambda block, _: self._put(target, block, perf_counter())

    def _guarded(self, port: Port, work: Callable[[Floats, Floats], None], is_output: bool = False) -> Callback:
        """An exception in a callback would otherwise end the stream without a word."""
        key = f"{'the output to' if is_output else 'the input from'} {port.name}"
        self._silent_ticks[key] = 0

        def callback(block: Floats, has_xrun: bool, duplex_mic: Floats = NO_DUPLEX_MIC, /) -> None:
            self._silent_ticks[key] = 0
            self._xruns += has_xrun and self._frames > IGNORE_XRUNS_S * self.rate
            try:
                if not self._failure:
                    return work(block, duplex_mic)
            except Exception as error:
                self._fail(f"the audio callback failed: {error!r}", error)
            if is_output:
                block.fill(0)
            return None

        return callback

    def _fail(self, message: str, cause: Exception | None = None) -> None:
        if not self._failure:
            self._failure = EchoCancelError(message)
            self._failure.__cause__ = cause

    def _supervise(self, stop: threading.Event) -> None:
        try:
            while not (stop.wait(TICK_S) or self._failure):
                self._drain()
                for key in self._silent_ticks:
                    self._silent_ticks[key] += 1
                    if self._silent_ticks[key] > STOPPED_TICKS:
                        self._fail(f"{key} has stopped; the device may have been unplugged or removed")
        except Exception as error:
            self._fail(f"live cancelling failed: {error!r}", error)

    def _drain(self) -> None:
        if ring.ready(self.state.journal) <= 0:
            return
        entries = ring.drain(self.state.journal)
        if self.recorder:
            self.recorder.add(entries)
        if self._lead_detector:
            self._lead_detector.update(entries[:, JOURNAL_MIC], entries[:, JOURNAL_FAR:])
            hold_mic(self.state, self._lead_detector.hold_s)
        self._meter(entries)
        self._on_entries(entries)

    def _meter(self, entries: Floats) -> None:
        squares = np.square(entries, dtype=float).mean(axis=0)
        powers = np.array([squares[JOURNAL_MIC], squares[JOURNAL_OUT], squares[JOURNAL_FAR:].mean()])
        self._powers += min(len(entries) / (METER_S * self.rate), 1) * (powers - self._powers)
        self._mic_has_sounded |= bool(squares[JOURNAL_MIC])
        if not self._mic_has_sounded and self._frames <= MUTED_S * self.rate < self._frames + len(entries):
            message = "the mic gives only zeros: it may be muted, or this program may lack permission to use it"
            logging.getLogger("echocancel").warning(message)
        self._frames += len(entries)

    def _finish(self) -> None:
        if self.recorder:
            self.recorder.add(ring.drain(self.state.journal))
            silence = np.zeros((self.canceller.latency, self.canceller.far_channels), np.float32)
            self.recorder.close(self.canceller.process(silence[:, 0], silence))


@contextmanager
def _low_latency_interpreter() -> Iterator[None]:
    """A full collection takes 60 ms with Numba loaded, and a busy thread would keep the GIL for 5 ms at a time."""
    interval_s, was_frozen = sys.getswitchinterval(), gc.get_freeze_count()
    gc.collect()
    gc.freeze()
    sys.setswitchinterval(min(interval_s, SWITCH_INTERVAL_S))
    try:
        yield
    finally:
        sys.setswitchinterval(interval_s)
        if not was_frozen:
            gc.unfreeze()
