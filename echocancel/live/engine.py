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
from ..dsp import ring
from ..io.output import check_folder
from ..samples import Floats, decibels
from .callback import (
    JOURNAL_FAR,
    JOURNAL_MIC,
    JOURNAL_OUT,
    compiled_callback,
    count_dropouts,
    hold_mic,
    new_callback_state,
    reconnected,
)
from .keeper import Keeper, Streams
from .lead_detector import LeadDetector
from .load import check_load
from .ports import Callback, Rig, Wiring
from .recorder import Recorder

TICK_S = 0.005  # between two rounds of the engine's thread
IDLE_TICK_S = 0.1  # the same while no streams are open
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
    devices: dict[str, str]  # by role
    trouble: str | None  # why no sound is passing


class Engine:
    """`on_entries` gets the journal (mic, out, far) as it grows, on the engine's own thread.

    Streams that stop are opened again, and only after `patience_s` without them does the engine fail.
    """

    def __init__(
        self, rig: Rig, record: Path | None, on_entries: Callable[[Floats], None], patience_s: float, **options: Any
    ) -> None:
        if record:
            check_folder(record)
        self.rate, self._rig, self._record, self._on_entries = rig.rate, rig, record, on_entries
        self.canceller, self._options = EchoCanceller(self.rate, far_channels=rig.far_channels, **options), options
        check_load(self.canceller)
        self.state = new_callback_state(self.rate, self.rate, None, rig.far_channels)
        self._step = compiled_callback(self.canceller, self.state)
        self._put, _ = ring.compiled()
        self._lead_detector: LeadDetector | None = None
        self.recorder: Recorder | None = None
        self._keeper = Keeper(rig, self._connect, patience_s)
        self._powers, self._frames, self._dropouts, self._load, self._mic_has_sounded = np.zeros(3), 0, 0, 0.0, False
        self._connected_frames = 0

    @contextmanager
    def running(self, waits: bool = False) -> Iterator[None]:
        """Unless it `waits`, a device that is missing at the start is an error."""
        stop = threading.Event()
        with ExitStack() as stack:
            stack.enter_context(_low_latency_interpreter())
            stack.callback(self._finish)
            stack.enter_context(self._keeper.keeping(waits))
            if self._record:  # only now, so that a device that does not open leaves no folder
                shape = self.rate, self.canceller.far_channels, self.canceller.latency
                self.recorder = Recorder(self._record, *shape, self._options)
            (thread := threading.Thread(target=self._supervise, args=(stop,), name="echocancel", daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            yield

    def check(self) -> None:
        """Raise whatever has stopped the streams for good."""
        if self._keeper.failure:
            raise self._keeper.failure

    @property
    def status(self) -> Status:
        seconds, dropouts = self._frames / self.rate, self._dropouts + count_dropouts(self.state)
        if trouble := self._keeper.trouble:
            levels_dbfs, stats, talks = decibels(np.zeros(3)), Stats(None, 0.0, None, False), (False, False)
        else:
            levels_dbfs, stats = decibels(self._powers[[JOURNAL_MIC, JOURNAL_FAR, JOURNAL_OUT]]), self.canceller.stats
            talks = bool(levels_dbfs[1] > FAR_TALKS_DBFS), self.canceller.near_talks
        mic_dbfs, far_dbfs, out_dbfs = map(float, levels_dbfs)
        devices = dict(self._rig.devices)
        return Status(seconds, mic_dbfs, far_dbfs, out_dbfs, stats, *talks, self._load, dropouts, devices, trouble)

    def _connect(self, wiring: Wiring) -> Streams:
        mic_rate, far_rate = (wiring.mic or wiring.output).rate, (wiring.far or wiring.output).rate
        self._dropouts, self._connected_frames = self._dropouts + count_dropouts(self.state), self._frames
        self.state = reconnected(self.state, self.rate, mic_rate, far_rate if self._rig.is_call else None)
        self._lead_detector = wiring.far and LeadDetector(self.rate, self._rig.far_channels)
        inputs = (wiring.mic, self.state.mic_ring), (wiring.far, self.state.far_ring)
        streams = [(port, self._guarded(self._ring_writer(target))) for port, target in inputs if port]
        return [*streams, (wiring.output, self._guarded(self._run_callback, is_output=True))]

    def _run_callback(self, block: Floats, duplex_mic: Floats) -> None:
        start_s = perf_counter()
        self._step(self.state, duplex_mic, block, start_s)
        self._load += LOAD_RATE * ((perf_counter() - start_s) * self.rate / len(block) - self._load)

    def _ring_writer(self, target: ring.Ring) -> Callable[[Floats, Floats], None]:
        def write(block: Floats, _: Floats) -> None:
            has_enough = block.shape[1] >= len(target.samples)  # a mono device may take a stereo one's place
            self._put(target, block if has_enough else block.repeat(len(target.samples), axis=1), perf_counter())

        return write

    def _guarded(self, work: Callable[[Floats, Floats], None], is_output: bool = False) -> Callback:
        """An exception in a callback would otherwise end the stream without a word."""

        def callback(block: Floats, has_xrun: bool, duplex_mic: Floats = NO_DUPLEX_MIC, /) -> None:
            self._dropouts += has_xrun and self._frames > self._connected_frames + IGNORE_XRUNS_S * self.rate
            try:
                if not self._keeper.failure:
                    return work(block, duplex_mic)
            except Exception as error:
                self._keeper.fail(f"the audio callback failed: {error!r}", error)
            if is_output:
                block.fill(0)
            return None

        return callback

    def _supervise(self, stop: threading.Event) -> None:
        try:
            while not (stop.wait(IDLE_TICK_S if self._keeper.trouble else TICK_S) or self._keeper.failure):
                self._drain()
        except Exception as error:
            self._keeper.fail(f"live cancelling failed: {error!r}", error)

    def _drain(self) -> None:
        if ring.ready(self.state.journal) <= 0:
            return
        entries = ring.drain(self.state.journal)
        if self.recorder:
            self.recorder.add(entries)
        if detector := self._lead_detector:
            detector.update(entries[:, JOURNAL_MIC], entries[:, JOURNAL_FAR:])
            hold_mic(self.state, detector.hold_s)
        self._meter(entries)
        self._on_entries(entries)

    def _meter(self, entries: Floats) -> None:
        squares = np.square(entries, dtype=float).mean(axis=0)
        powers = np.array([squares[JOURNAL_MIC], squares[JOURNAL_OUT], squares[JOURNAL_FAR:].mean()])
        self._powers += min(len(entries) / (METER_S * self.rate), 1) * (powers - self._powers)
        self._mic_has_sounded |= bool(squares[JOURNAL_MIC])
        is_silent = not (self._mic_has_sounded or self._keeper.trouble)
        if is_silent and self._frames <= MUTED_S * self.rate < self._frames + len(entries):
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
