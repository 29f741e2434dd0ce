"""Simulated calls: one that is held in memory, and one of any length that is only saved."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..canceller import EchoCanceller
from ..io.session import write_session
from ..samples import Floats
from .build import PARTS, build
from .scene import Scene
from .tape import Sound, Tape, as_track, blank, excerpt, pieces


@dataclass(frozen=True)
class Call:
    """`mic` is `echo + near + noise`."""

    scene: Scene
    mic: Floats
    far: Floats  # (frames,), or (frames, 2) when two channels are given
    echo: Floats
    near: Floats
    noise: Floats
    path: Floats  # the first loudspeaker's impulse response at the start, without the bulk delay

    @property
    def rate(self) -> int:
        return self.scene.rate

    def run(self, **options: Any) -> Floats:
        """What an `EchoCanceller` with these options would give live, with its latency taken out."""
        return _cancelled(self.mic, self.far, self.rate, options)

    def save(self, folder: str | Path, **options: Any) -> None:
        """Run a canceller, and write a session folder with the true parts."""
        parts = {name: getattr(self, name) for name in PARTS}
        _save(Path(folder), parts, self.scene, options)


def simulate(scene: Scene) -> Call:
    """The same scene always gives the same call."""
    return Call(scene, *build(scene, np.zeros(scene.frames, np.float32)))


class TapedCall:
    """The same call in temporary files. They are on the disk of `folder`, as the system's own may be in memory."""

    def __init__(self, scene: Scene, folder: Path) -> None:
        scratch = next(
            (one for one in folder.absolute().parents if os.path.isdir(one) and os.access(one, os.W_OK)), None
        )
        self._scene, self._parts = scene, build(scene, Tape((scene.frames,), scratch))

    def save(self, folder: Path, **options: Any) -> None:
        _save(folder, dict(zip(PARTS, self._parts, strict=True)), self._scene, options)


def _cancelled(mic: Sound, far: Sound, rate: int, options: Mapping[str, Any]) -> Sound:
    canceller, out = EchoCanceller(rate, far_channels=len(far.shape), **options), blank(mic)
    late = canceller.latency
    for piece in *pieces(mic), slice(len(mic), len(mic) + late):
        cleaned = canceller.process(excerpt(mic, piece), excerpt(far, piece))
        out[max(piece.start - late, 0) : piece.stop - late] = cleaned[max(late - piece.start, 0) :]
    return out


def _save(folder: Path, parts: Mapping[str, Any], scene: Scene, options: Mapping[str, Any]) -> None:
    parts = {**parts, "out": _cancelled(parts["mic"], parts["far"], scene.rate, options)}
    tracks = {name: as_track(sound, scene.rate) for name, sound in parts.items()}
    write_session(folder, tracks, scene.rate, options, asdict(scene))
