"""The faults of a call's loudspeakers, network and mic. Each function gives settings of a `Scene`."""

import numpy as np

from echocancel.samples import Audio
from echocancel.simulate.scene import CODECS, CONCEALMENTS

from .changes import Settings, echo_path
from .ends import far_end
from .sounds import Sounds


def device_faults(sounds: Sounds) -> Settings:
    chance, scale = sounds.chance, sounds.scale
    return {
        "distortion": chance(0.5) * scale(0.3, 5),
        "limiter": chance(0.25) * scale(0.4, 5),
        "compressor": chance(0.25) * scale(0.5, 6),
        "rattle": chance(0.25) * scale(0.05, 2),
        "movement": chance(0.4) * scale(0.08, 2.5),
        "mic_denoiser": chance(0.25) * scale(0.4, 3),
        "agc": chance(0.15),
        "gate": chance(0.08),
    }


def system_faults(sounds: Sounds) -> Settings:
    """Of the network, and of the processing ahead of the canceller."""
    chance, scale = sounds.chance, sounds.scale
    settings: Settings = {}
    if chance(0.1):
        settings |= {
            "lost_share": scale(0.02, 0.3) if chance(0.5) else sounds.random.uniform(0.02, 0.3),
            "packet_ms": sounds.pick([10, 20, 20, 20, 30, 40, 60]),
            "concealment": sounds.pick(CONCEALMENTS),
        }
    if chance(0.11):
        codec, sides = sounds.pick(CODECS), sounds.pick([["far_codec"], ["mic_codec"], ["far_codec", "mic_codec"]])
        settings |= dict.fromkeys(sides, codec) | {"opus_kbps": scale(6, 24)}
    if chance(0.1):
        settings |= {"mic_canceller_db": sounds.random.uniform(10, 50), "mic_canceller_lapses": scale(0.02, 0.4)}
    return settings


def stereo(sounds: Sounds, left: Audio, loudspeaker: Audio) -> Settings:
    """The right channel is a multiple of the left one, or differs from it."""
    if sounds.chance(0.7):
        return right_channel(sounds, left, loudspeaker)
    multiple = -1 if sounds.chance(0.6) else sounds.pick([-1, 1]) * sounds.scale(0.3, 2)
    return {"right_path": echo_path(sounds, loudspeaker), "right_multiple": multiple}


def right_channel(sounds: Sounds, left: Audio, loudspeaker: Audio) -> Settings:
    """It plays the same with a panning that moves, partly the same, or something else."""
    if sounds.chance(0.2):
        right = left * np.exp(sounds.wander(sounds.scale(1, 5), 0.6))
    elif sounds.chance(0.6):
        right = left + sounds.scale(0.05, 1) * far_end(sounds) * (left != 0)
    else:
        right = far_end(sounds)
    return {"right": right, "right_path": echo_path(sounds, loudspeaker), "right_db": sounds.random.uniform(-6, 3)}
