"""Random calls, from clean ones to those with many faults at once.

The numbers here and in the modules that this draws on are the distribution of the training data: the probability of
each condition, and its range.
"""

from dataclasses import replace

import numpy as np

from echocancel.samples import Audio, decibels, rms
from echocancel.simulate import Call, Scene, simulate

from . import changes, devices
from .changes import Settings
from .ends import far_end, near_end
from .noises import room_noise
from .sounds import Sounds

COURSE_SHARES = {
    "plain": 0.41,
    "greeting": 0.1,  # the far end starts after silence, and its echo follows within a second
    "headphones": 0.16,
    "muting": 0.13,
    "moving": 0.04,  # to another loudspeaker
    "agent": 0.05,  # the delay differs on each turn
    "two echoes": 0.11,
}
CLIPPING_DBFS = -24  # a mic's average level, above which its peaks are likely to clip
NONLINEAR_FAULTS = (
    "distortion", "limiter", "compressor", "rattle", "movement", "lost_share", "far_codec", "right_missing",
    "mic_codec", "mic_canceller_db", "mic_denoiser", "agc", "gate",
)  # fmt: skip


def draw_call(sounds: Sounds) -> Call:
    call = simulate(draw_scene(sounds))
    if sounds.chance(0.9):
        return call
    is_on = np.arange(sounds.frames) >= sounds.scale(0.01, 0.5) * sounds.rate  # devices start with digital silence
    return replace(call, **{part: getattr(call, part) * is_on for part in ("mic", "echo", "near", "noise")})


def is_linear(scene: Scene) -> bool:
    """Whether a linear filter can model the call's device. The call may still be noisy, or change."""
    level_dbfs = scene.far_dbfs - scene.erl_db + scene.mic_gain_db + max(scene.talk_db, scene.noise_db, 0)
    return level_dbfs < CLIPPING_DBFS and not any(getattr(scene, fault) for fault in NONLINEAR_FAULTS)


def is_networked(scene: Scene) -> bool:
    """Whether the echo has been through a codec or has had packets concealed."""
    return bool(scene.lost_share or scene.far_codec or scene.mic_codec)


def draw_scene(sounds: Sounds) -> Scene:
    chance, is_clean = sounds.chance, sounds.chance(0.25)
    loudspeaker = sounds.tone_control(1, sounds.scale(80, 250)) if is_clean else sounds.device()
    settings = course(sounds, loudspeaker)
    if not is_clean:
        settings |= devices.system_faults(sounds) | (devices.device_faults(sounds) if chance(0.88) else {})
    if not is_clean and chance(0.08):
        settings |= devices.right_channel(sounds, settings["far"], loudspeaker) | {"right_missing": True}
    elif chance(0.08):
        settings |= devices.stereo(sounds, settings["far"], loudspeaker)
    return Scene(
        rate=sounds.rate,
        seconds=sounds.seconds,
        seed=int(sounds.random.integers(2**32)),
        path=changes.echo_path(sounds, loudspeaker),
        noise=room_noise(sounds, has_rumble=not is_clean and chance(0.45)),
        **levels(sounds, settings, is_clean),
        **settings,
    )


def course(sounds: Sounds, loudspeaker: Audio) -> Settings:
    """What happens in the call: who talks when, and what becomes of the echo."""
    random, chance, whole_call = sounds.random, sounds.chance, ((0, sounds.seconds),)
    settings: Settings = {"delay_ms": changes.delay_ms(sounds), "drift_ppm": changes.drift_ppm(sounds)}
    kind, turns = random.choice(list(COURSE_SHARES), p=list(COURSE_SHARES.values())), None
    near_start_s = random.uniform(-0.7, 2.3) if chance(0.4) else random.uniform(0.05, 0.6) * sounds.seconds

    if kind == "greeting" or (kind == "headphones" and chance(0.75)):
        turns = sounds.spurts(sounds.scale(1, 5), sounds.scale(0.5, 4), random.uniform(0.2, 2))
        gap_s = random.uniform(0, 1) ** 1.5  # until either the echo or a person answers
        if kind == "greeting":
            settings["delay_ms"] = 15 + 1000 * gap_s
        else:
            near_start_s = turns[0, 0] + gap_s
    if kind == "agent":
        turns = changes.agent_turns(sounds)
        settings |= changes.delay_of_each_turn(sounds, turns)
    elif kind == "headphones":
        settings["speaker_off"] = whole_call
    else:
        settings |= changes.small_changes(sounds, loudspeaker)
    if kind == "two echoes":
        settings |= changes.second_echo(sounds)
    if kind in ("muting", "moving"):
        settings |= changes.muting(sounds) if kind == "muting" else changes.another_loudspeaker(sounds)
        if chance(0.5):  # the hard case: the person talks just as it happens
            switches_s = [at_s for at_s in np.ravel(settings["speaker_off"]) if 0 < at_s < sounds.seconds]
            near_start_s = sounds.pick(switches_s) + random.uniform(-0.6, 0.4)

    near = near_end(sounds, min(near_start_s, sounds.seconds - 1))
    talk = () if chance(0.04 if kind == "headphones" else 0.15) else whole_call
    is_listening = kind == "headphones" and chance(0.2)  # the far end sends only its room's noise
    far = room_noise(sounds) if is_listening else far_end(sounds, turns)
    return settings | {"far": far, "near": near, "talk": talk}


def levels(sounds: Sounds, settings: Settings, is_clean: bool) -> Settings:
    """They are drawn for the time in which each end sounds, while a scene's levels are means over the call."""
    random, chance, far, near = sounds.random, sounds.chance, settings["far"], settings["near"]
    far_share_db, near_share_db = (float(decibels(np.mean(end != 0))) for end in (far, near))
    if settings.get("speaker_off") == ((0, sounds.seconds),):
        voice_db = 0.0  # against the echo; with none, the voice sets the mic's level
    elif chance(0.08 if is_clean else 0.3):
        voice_db = random.uniform(-30, -10)
    else:
        voice_db = random.uniform(10, 35) if chance(0.1) else random.normal(0, 7)
    if is_clean:
        noise_db = -150 if chance(0.06) else random.uniform(-65, -42)  # against the voice
    else:
        noise_db = random.uniform(-25, 3) if chance(0.55) else random.uniform(-55, -25)
    talk_db, noise_db = voice_db + near_share_db - far_share_db, voice_db + noise_db - far_share_db
    full_scale_dbfs = float(decibels((rms(far) / abs(far).max()) ** 2))
    far_dbfs, erl_db = min(random.uniform(-40, -16) + far_share_db, full_scale_dbfs), random.uniform(-8, 20)
    mic_dbfs = random.uniform(-20, -5) if not is_clean and chance(0.09) else random.uniform(-48, -27)
    return {
        "far_dbfs": far_dbfs,
        "erl_db": erl_db,
        "talk_db": talk_db,
        "noise_db": noise_db,
        "mic_gain_db": float(np.clip(mic_dbfs - far_dbfs + erl_db - max(talk_db, noise_db, 0), -80, 80)),
    }
