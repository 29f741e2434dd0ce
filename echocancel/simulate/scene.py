"""The settings of a simulated call."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..errors import EchoCancelError
from ..limits import check_rate
from ..samples import Audio

Source: TypeAlias = str | Path | Audio  # a bundled name, an audio file, or mono samples at the scene's rate
Pairs: TypeAlias = tuple[tuple[float, float], ...]

LINE_RATE = 8000
MAX_FRAMES = 2**28  # 4.6 hours at 16 kHz, and 1 GB for each part
CODECS = "gsm", "opus", "mulaw"
CONCEALMENTS = "pitch", "repeat", "recovered"
_CHOICES = {"far_codec": (*CODECS, None), "mic_codec": (*CODECS, None), "concealment": CONCEALMENTS}
_RANGES = {
    "seed": (0, 2**63),
    "far_dbfs": (-120, 0),
    "right_db": (-120, 60),
    "erl_db": (-40, 200),
    "delay_ms": (-60_000, 60_000),
    "talk_db": (-80, 80),
    "noise_db": (-200, 80),
    "distortion": (0, 10),
    "limiter": (0, 10),
    "rattle": (0, 10),
    "movement": (0, 10),
    "mic_denoiser": (0, 10),
    "mic_gain_db": (-80, 80),
    "drift_ppm": (-10_000, 10_000),
    "returned_db": (-200, 40),
    "returned_ms": (0, 60_000),
    "compressor": (0, 10),
    "right_multiple": (-100, 100),
    "second_delay_ms": (-60_000, 60_000),
    "second_db": (-120, 60),
    "second_drift_ppm": (-10_000, 10_000),
    "lost_share": (0, 1),
    "packet_ms": (2.5, 200),
    "opus_kbps": (6, 64),
    "mic_canceller_db": (0, 100),
    "mic_canceller_lapses": (0, 1),
}


class PathChange(NamedTuple):
    at_s: float
    path: Source
    fade_s: float = 0  # 0 is abrupt


@dataclass(frozen=True)
class Scene:
    """Times are seconds from the start. The levels of the talker and the noise are against the echo's."""

    path: Source = "office"
    seconds: float = 20
    rate: int = 0  # by default 8 kHz for a G.168 path, and 16 kHz for others
    seed: int = 0
    far: Source = "speech"
    far_dbfs: float = -26
    far_pauses: Pairs = ()  # (start, end)
    erl_db: float = 6
    delay_ms: float = 40  # on top of the path's own
    near: Source = "talker"
    talk: Pairs | None = None  # (start, end); by default from 55% to 80% of the call
    talk_db: float = 0
    noise: Source = "white"
    noise_db: float = -50
    distortion: float = 0  # 1 is a small loudspeaker turned up loud
    limiter: float = 0  # at 1, the loudspeaker holds down all above the usual level
    rattle: float = 0  # 1 is a loose case
    movement: float = 0  # 1 is a laptop that is carried about
    volume: Pairs = ()  # (time, dB from then on)
    path_change: PathChange | None = None
    right_path: Source | None = None  # a second loudspeaker
    right: Source = "speech"  # what that plays
    right_db: float = 0  # against the first
    jumps: Pairs = ()  # (time, milliseconds added to the delay)
    drop_every_s: float | None = None  # the mic loses 10 ms this often
    drift_ppm: float = 0  # above zero, the delay grows
    mic_gain_db: float = 0  # the mic clips at full scale
    mic_denoiser: float = 0  # at 1, the mic turns its own noise down by 20 dB
    agc: bool = False  # the mic levels its own signal
    gate: bool = False  # the mic mutes what is quiet
    speaker_off: Pairs = ()  # (start, end): the loudspeaker is muted, or headphones are worn
    returned_db: float | None = None  # a copy of the local voice in the far end, against the voice itself
    returned_ms: float = 300
    returned_path: Source | None = "living-room"  # what the copy has passed through; None is a monitor mix
    returned_plays: bool = True  # if false, the copy is only in the recording, like bleed into another mic
    far_cuts: Pairs = ()  # (start, end): the far end's recorder is paused, or has not begun
    mic_cuts: Pairs = ()
    compressor: float = 0  # speaker protection in several bands; at 1, each is held down above its usual level
    right_multiple: float | None = None  # the right channel is the left one times this, in place of `right`
    right_missing: bool = False  # the right channel plays, but the canceller is not given it
    second_path: Source | None = None  # another device that plays the far end, such as a TV
    second_delay_ms: float = 300
    second_db: float = -6  # against the first
    second_drift_ppm: float = 0
    second_off: Pairs = ()  # (start, end)
    lost_share: float = 0  # of the far end's packets: the canceller gets silence in their place
    packet_ms: float = 20
    concealment: str = "pitch"  # what the loudspeaker plays in their place
    far_codec: str | None = None  # between the far end as given and the loudspeaker
    mic_codec: str | None = None
    opus_kbps: float = 12
    mic_canceller_db: float = 0  # the system's own canceller has taken about this much off the echo
    mic_canceller_lapses: float = 0.1  # the share of the time in which that lets the echo through

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", check_rate(self.rate or (LINE_RATE if is_line(self.path) else 16000)))
        _check("seconds", self.seconds, 0.1, MAX_FRAMES // self.rate)
        for name, (low, high) in _RANGES.items():
            if getattr(self, name) is not None:
                _check(name, getattr(self, name), low, high)
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                names = ", ".join(filter(None, choices))
                raise EchoCancelError(f"{name} is {getattr(self, name)!r}; it must be one of {names}")
        for name in "talk", "far_pauses", "speaker_off", "second_off", "far_cuts", "mic_cuts":
            for start_s, end_s in getattr(self, name) or ():
                _check(f"a start in {name}", start_s, 0, self.seconds)
                _check(f"an end in {name}", end_s, start_s, math.inf)
        for name, steps, limit in ("volume", self.volume, 200), ("jumps", self.jumps, 60_000):
            for at_s, size in steps:
                _check(f"a time in {name}", at_s, 0, self.seconds)
                _check(f"a step in {name}", size, -limit, limit)
        if self.path_change:
            _check("the time of path_change", self.path_change.at_s, 0, self.seconds)
            _check("the fade of path_change", self.path_change.fade_s, 0, self.seconds)
        if self.drop_every_s is not None:
            _check("drop_every_s", self.drop_every_s, 0.1, self.seconds)

    @property
    def frames(self) -> int:
        return round(self.seconds * self.rate)

    @property
    def packet_frames(self) -> int:
        return round(self.packet_ms * self.rate / 1000)

    @property
    def talk_times(self) -> Pairs:
        return ((0.55 * self.seconds, 0.8 * self.seconds),) if self.talk is None else self.talk

    def frame(self, time_s: float) -> int:
        return round(min(time_s, self.seconds) * self.rate)


def is_line(path: Source) -> bool:
    return isinstance(path, str) and path in [f"g168-d{number}" for number in range(2, 10)]


def _check(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise EchoCancelError(f"{name} is {value:g}; it must be from {low:g} to {high:g}")
