"""The streaming canceller."""

from importlib.metadata import version
from typing import Any, NamedTuple, TypeGuard, overload

import numpy as np

from .compiled.jit import entry_point
from .compiled.records import arrays_of, copy_arrays
from .dsp import pcm, ring
from .dsp.stft import OVERLAP, hop_length
from .engine import pipeline, suppress
from .errors import EchoCancelError
from .far_queue import FarQueue
from .filters import SampleFilter
from .filters.names import DEFAULT, sample_filter
from .limits import DEFAULT_LATENCY_MS, check_channels, check_delay_ms, check_latency_ms, check_rate, check_samples
from .samples import Audio, Floats, Pcm, check_audio, columns, from_floats, from_pcm, to_floats
from .voicing import HEARD_S, is_voiced

_FLOAT, _PCM = np.dtype(np.float32), np.dtype(np.int16)
_COMPILED = "_process", "_widen", "_narrow", "_scratch"  # what `_compile` sets


class Stats(NamedTuple):
    delay_ms: float | None  # from the far end to the peak of its echo; None whenever `echo_found` is false
    drift_ppm: float  # above zero, the delay grows
    # Mic over output, in the last few seconds in which only the far end talked or echo leaked.
    erle_db: float | None  # None until there are any, and again whenever the echo is lost or absent
    echo_found: bool
    echo_leaks: bool = False  # echo is getting through now


def _are_plain(far: Any, mic: Any, dtype: np.dtype[Any]) -> TypeGuard[Audio]:
    return (
        type(mic) is type(far) is np.ndarray
        and mic.dtype is far.dtype is dtype
        and mic.shape == far.shape == (mic.size,)
    )


def _new_scratch(frames: int) -> tuple[Floats, Floats, Floats]:
    """Two rows, and views of them as a mic and as a far end."""
    floats = np.empty((2, frames), np.float32)
    return floats, floats[0], floats[1, :, None]


class EchoCanceller:
    """Removes the echo of `far` from `mic`, a block at a time, without looking ahead.

    `filter` is a name, which may have settings ("rls-tot:rank=4,memory=90"), or one of
    `echocancel.filters`, whose settings are used. `suppress=False` gives its linear output, with no
    suppressor. `denoise=True` also removes background noise. `far_channels` is how many channels the
    far end has. `delay_hint_ms` says at what delay to look for the echo first. `latency_ms`, from 8 to 20, is
    how late the output may be; a longer one sounds a little better. `latency` gives the exact figure.
    An instance must not be used by two threads at once.
    """

    def __init__(
        self,
        rate: int,
        filter: str | SampleFilter = DEFAULT,
        suppress: bool = True,
        denoise: bool = False,
        far_channels: int = 1,
        delay_hint_ms: float | None = None,
        latency_ms: float = DEFAULT_LATENCY_MS,
    ) -> None:
        self.rate, self.far_channels = check_rate(rate), check_channels(far_channels, "the far end")
        self._filter = sample_filter(filter, self.rate)
        if denoise and not suppress:
            raise EchoCancelError("denoising is part of the suppressor, so it cannot be used without it")
        self._hop, self._suppress, self._denoise = hop_length(self.rate), suppress, denoise
        self._hint_hops = (
            None if delay_hint_ms is None else round(check_delay_ms(delay_hint_ms) * self.rate / self._hop / 1000)
        )
        self._latency = min(int(check_latency_ms(latency_ms) * self.rate / 1000), OVERLAP * self._hop)
        self.reset()
        self._compile()

    def __getstate__(self) -> dict[str, Any]:
        """The state's arrays are aligned, and some are views of others, so a copy must build them anew."""
        saved = {name: value for name, value in vars(self).items() if name not in _COMPILED}
        return saved | {"_pipelines": [arrays_of(state) for state in self._pipelines], "version": version("echocancel")}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if (made_by := saved.pop("version")) != version("echocancel"):
            raise EchoCancelError(f"this canceller was pickled by echocancel {made_by}, and loads only in that version")
        vars(self).update(saved)
        self._pipelines = [self._new_pipeline(arrays) for arrays in saved["_pipelines"]]
        self._compile()

    @property
    def latency(self) -> int:
        """Samples by which the output lags the mic."""
        return pipeline.latency_of(self.state)

    def reset(self) -> None:
        """Forget everything, as if new."""
        self._pipelines = [self._new_pipeline()]
        self._mic_channels, self._is_mono = 0, False  # the first block decides
        self._voiced_spurt: int | None = None  # in which a voice's pitch has been heard
        self._queued = FarQueue(self.rate, self.far_channels)

    @property
    def state(self) -> pipeline.Pipeline:
        """The first mic channel's, for compiled callers."""
        return self._pipelines[0]

    @property
    def bypass(self) -> bool:
        """While this is set, the output is the mic, as late as ever. Learning goes on."""
        return pipeline.is_bypassed(self.state)

    @bypass.setter
    def bypass(self, bypass: bool) -> None:
        for state in self._pipelines:
            pipeline.set_bypass(state, bypass)

    def queue_far(self, far: Audio | Pcm, rate: int | None = None) -> None:
        """Give the far end ahead of time, as it is handed to the loudspeaker, for `process` to use up."""
        self._queued.put(self._far_audio(far), self.rate if rate is None else rate)

    def drop_far(self) -> float:
        """The rest of the queued far end will not be played after all. Return how many seconds that is."""
        dropped_s = self.queued_s
        self._queued.clear()
        return dropped_s

    @property
    def queued_s(self) -> float:
        """How much of what `queue_far` was given is still waiting."""
        return self._queued.frames / self.rate

    @overload
    def process(self, mic: Audio, far: Audio | Pcm | None = None) -> Audio: ...

    @overload
    def process(self, mic: Pcm, far: Audio | Pcm | None = None) -> bytes: ...

    def process(self, mic: Any, far: Any = None) -> Audio | bytes:
        """Clean a block of any length. The result has the mic's shape and type. A mic in bytes is mono 16-bit PCM.

        `far` is what was played meanwhile; without it, that is the next of what `queue_far` was given.
        """
        if self._is_mono and _are_plain(far, mic, _FLOAT):  # the checks below take a tenth as long as the engine
            out: Floats = np.empty(len(mic), np.float32)
            self._process(self._pipelines[0], mic.ravel(), far.ravel()[:, None], out)
            return out
        if self._is_mono and _are_plain(far, mic, _PCM):
            return self._process_pcm(mic.ravel(), far.ravel())
        if self._is_mono and type(mic) is type(far) is bytes and len(mic) == len(far) and not len(mic) % 2:
            return self._process_pcm(np.frombuffer(mic, _PCM), np.frombuffer(far, _PCM)).tobytes()
        if isinstance(mic, Pcm):
            return self.process(from_pcm(mic, 1, "mic"), far).tobytes()
        mic = np.asarray(mic)
        check_audio(mic, "mic")
        far = self._queued.take(len(mic)) if far is None else self._far_audio(far)
        check_audio(far, "far")
        if len(mic) != len(far):
            raise EchoCancelError(f"mic has {len(mic)} frames and far has {len(far)}; blocks must be equally long")
        played, channels = self._played(far), 1 if mic.ndim == 1 else mic.shape[1]
        if channels != self._mic_channels:
            self._open(channels)
        if channels == 1:
            out = np.empty(mic.shape, np.float32)
            self._process(self._pipelines[0], to_floats(mic).ravel(), played, out.ravel())
        else:
            out = np.empty(mic.shape, np.float32, order="F")
            for state, heard, cleaned in zip(self._pipelines, to_floats(mic).T, out.T, strict=True):
                self._process(state, heard.ravel(), played, cleaned)
            out = np.ascontiguousarray(out)
        if self._queued.is_review_due:
            self._queued.review(self.stats.echo_found)
        return from_floats(out, mic.dtype)

    def process_in_place(self, mic: Floats, far: Floats) -> None:
        """For the live callback, with no checks: contiguous float32, a mono mic, and `far` as [frame, channel]."""
        self._process(self._pipelines[0], mic, far, mic)

    @property
    def stats(self) -> Stats:
        """What is known now, of the first mic channel that has an echo."""
        leaks = any(map(pipeline.echo_leaks, self._pipelines))
        for state in self._pipelines:
            if (delay := pipeline.echo_delay(state)) is not None:
                return Stats(
                    1000 * delay / self.rate, 1e6 * pipeline.drift(state), pipeline.erle_db(state), True, leaks
                )
        return Stats(None, 0.0, None, False, leaks)

    @property
    def near_talks(self) -> bool:
        """The local person is talking, and it is not the echo. A voice agent can stop speaking on this."""
        spurt = suppress.spurt_number(self.state.suppressor)
        if spurt not in (0, self._voiced_spurt):
            heard = pipeline.recent_output(self.state, round(HEARD_S * self.rate))
            self._voiced_spurt = spurt if is_voiced(heard, self.rate) else None
        return spurt == self._voiced_spurt

    def talk_evidence(self, samples: int) -> Floats:
        """For each hop of the last so many samples, a second's worth at most: from 0 (only echo and noise) to 1."""
        return suppress.talk_evidence(
            self.state.suppressor, min(max(check_samples(samples), 0), self.rate) // self._hop
        )

    def shift_delay(self, samples: int) -> None:
        """Say that the far end will from now on be fed so many samples earlier, to keep what has been learned."""
        for state in self._pipelines:
            pipeline.shift_delay(state, check_samples(samples))

    def learn_noise(self, noise: Audio) -> None:
        """Hear two seconds of the room's noise alone, before the call, so that cuts are filled from the start."""
        self.process(noise, np.zeros((len(noise), self.far_channels), np.float32))

    def advise(self, *, frozen: bool = False, spare_voice: bool = False, expect_echo: bool = False) -> None:
        """Pass on what is known of the blocks to come, from looking ahead.

        `frozen` keeps the echo path and its delay as they are. `spare_voice` cuts no band. `expect_echo` keeps the
        suppressor at work for 10 s of far end, even if the filter cannot find the echo.
        """
        for state in self._pipelines:
            pipeline.freeze(state, frozen)
            suppress.spare_voice(state.suppressor, spare_voice)
            if expect_echo:
                pipeline.expect_echo(state)

    def _compile(self) -> None:
        self._widen, self._narrow = pcm.compiled()
        self._scratch = _new_scratch(0)
        row = np.zeros(2, np.float32)
        self._process = entry_point(pipeline.process, self.state, row, np.zeros((2, 2), np.float32), row)
        if self._filter:
            self._process = self._filter.raising(self._process)
        ring.compiled()  # or the first `queue_far` at another rate would compile in mid-call

    def _process_pcm(self, mic: Audio, far: Audio) -> Audio:
        if len(mic) != len(self._scratch[1]):
            self._scratch = _new_scratch(len(mic))
        (floats, heard, played), out = self._scratch, np.empty(len(mic), _PCM)
        self._widen(mic, far, floats)
        self._process(self._pipelines[0], heard, played, heard)
        self._narrow(floats, out)
        return out

    def _new_pipeline(self, contents: list[Audio] | None = None) -> pipeline.Pipeline:
        state = pipeline.new_pipeline(
            self._hop,
            self._filter,
            self.far_channels,
            latency=self._latency,
            suppress=self._suppress,
            denoise=self._denoise,
            hint_hops=self._hint_hops,
        )
        if contents:
            copy_arrays(contents, state)
        return state

    def _open(self, channels: int) -> None:
        if self._mic_channels:
            raise EchoCancelError(f"mic has {channels} channels after {self._mic_channels}; call reset() first")
        self._mic_channels, self._is_mono = channels, channels == self.far_channels == 1
        for _ in range(channels - 1):
            self._pipelines.append(self._new_pipeline(arrays_of(self.state)))

    def _far_audio(self, far: Audio | Pcm) -> Audio:
        return from_pcm(far, self.far_channels, "far") if isinstance(far, Pcm) else np.asarray(far)

    def _played(self, far: Audio) -> Floats:
        channels = columns(far).shape[1]
        if channels != self.far_channels:
            raise EchoCancelError(f"far has {channels} channels; make the canceller with far_channels={channels}")
        return to_floats(far).ravel().reshape(-1, channels)
