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
from .callback import new_turn, turn
from .lead_detector import Scout
from .load import check_load
from .ports import Callback, Port, Wiring
from .recorder import Recorder

TICK_S = 0.005
SILENT_TICKS = 600  # ticks, not seconds, so that a suspended process does not blame its devices
ZEROS_S = 3
NOTHING = np.zeros((0, 1), np.float32)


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
        self.state = new_turn(self.canceller.state, self.rate, mic_rate, far_rate, far_channels)
        self._turn, (self._put, _) = entry_point(turn, self.state, self.state.far, self.state.far, 0.0), ring.compiled()
        self._scout = Scout(self.rate) if wiring.far else None
        self.recorder: Recorder | None = None
        self._failure: EchoCancelError | None = None
        self._silent_ticks: dict[str, int] = {}
        self._powers, self._frames, self._troubles, self._load, self._has_heard = np.zeros(3), 0, 0, 0.0, False

    @contextmanager
    def running(self) -> Iterator[None]:
        wiring, stop = self._wiring, threading.Event()
        with ExitStack() as stack:
            stack.enter_context(_punctual_interpreter())
            stack.callback(self._finish)
            thread = threading.Thread(target=self._supervise, args=(stop,), name="echocancel", daemon=True)
            for port, target in (wiring.mic, self.state.mic_ring), (wiring.far, self.state.far_ring):
                if port:
                    stack.enter_context(port.open(self._guarded(port, self._filler(target))))
            stack.enter_context(wiring.output.open(self._guarded(wiring.output, self._take_turn, fills=True)))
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
        near_talks = bool(self.canceller.talk_evidence(self.rate // 5).mean() > 0.1)
        dropouts = self._troubles + int(self.state.core["mic"]["dropouts"][0] + self.state.core["far"]["dropouts"][0])
        levels = self._frames / self.rate, mic_dbfs, far_dbfs, out_dbfs
        return Status(*levels, self.canceller.stats, far_dbfs > -55, near_talks, self._load, dropouts)

    def _take_turn(self, block: Floats, heard: Floats) -> None:
        start_s = perf_counter()
        self._turn(self.state, heard, block, start_s)
        self._load += 0.02 * ((perf_counter() - start_s) * self.rate / len(block) - self._load)

    def _filler(self, target: ring.Ring) -> Callable[[Floats, Floats], None]:
        return lambda block, _: self._put(target, block, perf_counter())

    def _guarded(self, port: Port, work: Callable[[Floats, Floats], None], fills: bool = False) -> Callback:
        """An exception in a callback would otherwise end the stream without a word."""
        key = f"{'the output to' if fills else 'the input from'} {port.name}"
        self._silent_ticks[key] = 0

        def callback(block: Floats, troubled: bool, heard: Floats = NOTHING, /) -> None:
            self._silent_ticks[key] = 0
            self._troubles += troubled and self._frames > self.rate // 2
            try:
                if not self._failure:
                    return work(block, heard)
            except Exception as error:
                self._fail(f"the audio callback failed: {error!r}", error)
            if fills:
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
                    if self._silent_ticks[key] > SILENT_TICKS:
                        self._fail(f"{key} has stopped; the device may have been unplugged or removed")
        except Exception as error:
            self._fail(f"live cancelling failed: {error!r}", error)

    def _drain(self) -> None:
        if ring.ready(self.state.journal) <= 0:
            return
        entries = ring.drain(self.state.journal)
        if self.recorder:
            self.recorder.add(entries)
        if self._scout:
            self._scout.listen(entries[:, 0], entries[:, 2:])
            self.state.core["wanted_hold_s"] = self._scout.hold_s
        squares = np.square(entries, dtype=float).mean(axis=0)
        self._powers += min(5 * len(entries) / self.rate, 1) * ([*squares[:2], squares[2:].mean()] - self._powers)
        self._has_heard |= bool(squares[0])
        if not self._has_heard and self._frames <= ZEROS_S * self.rate < self._frames + len(entries):
            message = "the mic gives only zeros: it may be muted, or this program may lack permission to use it"
            logging.getLogger("echocancel").warning(message)
        self._frames += len(entries)
        self._on_entries(entries)

    def _finish(self) -> None:
        if self.recorder:
            self.recorder.add(ring.drain(self.state.journal))
            silence = np.zeros((self.canceller.latency, self.canceller.far_channels), np.float32)
            self.recorder.close(self.canceller.process(silence[:, 0], silence))


@contextmanager
def _punctual_interpreter() -> Iterator[None]:
    """A full collection takes 60 ms with Numba loaded, and a busy thread would keep the GIL for 5 ms at a time."""
    interval_s, was_frozen = sys.getswitchinterval(), gc.get_freeze_count()
    gc.collect()
    gc.freeze()
    sys.setswitchinterval(min(interval_s, 0.0005))
    try:
        yield
    finally:
        sys.setswitchinterval(interval_s)
        if not was_frozen:
            gc.unfreeze()
