"""The cancellers under comparison. Each maps (mic, far, rate) to an output aligned with the mic."""

import ctypes
import ctypes.util
from functools import partial

import numpy as np
from livekit import rtc

from echocancel import EchoCanceller, cancel
from echocancel.samples import from_floats, to_floats

AEC3_LATENCY = {8000: 88, 16000: 128, 48000: 430}  # samples, found by cross-correlation
PCM = np.dtype(np.int16)


def in_blocks(step, mic, far, rate, latency):
    """Feed `step` 10 ms at a time, as a sound card would, and take its latency back out."""
    block = rate // 100
    padding = latency + -(len(mic) + latency) % block
    mic_in, far_in = np.pad(mic, (0, padding)), np.pad(far, (0, padding))
    out = np.empty_like(mic_in)
    for at in range(0, len(out), block):
        out[at : at + block] = step(mic_in[at : at + block], far_in[at : at + block])
    return to_floats(out[latency : latency + len(mic)])


def stream(mic, far, rate, **options):
    canceller = EchoCanceller(rate, **options)
    return in_blocks(canceller.process, mic, far, rate, canceller.latency)


def aec3(mic, far, rate):
    """WebRTC's AEC3 as LiveKit ships it, with everything but echo cancellation off."""
    module = rtc.AudioProcessingModule(echo_cancellation=True)

    def step(mic_block, far_block):
        module.process_reverse_stream(rtc.AudioFrame(bytearray(far_block), rate, 1, len(far_block)))
        frame = rtc.AudioFrame(bytearray(mic_block), rate, 1, len(mic_block))
        module.process_stream(frame)
        return np.frombuffer(frame.data, np.int16)

    return in_blocks(step, from_floats(mic, PCM), from_floats(far, PCM), rate, AEC3_LATENCY[rate])


def speex(mic, far, rate):
    """SpeexDSP with a 256 ms tail and its residual echo suppressor."""
    lib = ctypes.CDLL(ctypes.util.find_library("speexdsp"))
    lib.speex_echo_state_init.restype = lib.speex_preprocess_state_init.restype = ctypes.c_void_p
    block = rate // 100
    echo = ctypes.c_void_p(lib.speex_echo_state_init(block, rate * 256 // 1000))
    post = ctypes.c_void_p(lib.speex_preprocess_state_init(block, rate))
    set_rate, set_noise_suppression, set_echo_state = 24, 18, 24
    lib.speex_echo_ctl(echo, set_rate, ctypes.byref(ctypes.c_int(rate)))
    # Switching the denoiser off would switch echo suppression off too, so it is set to 0 dB.
    lib.speex_preprocess_ctl(post, set_noise_suppression, ctypes.byref(ctypes.c_int(0)))
    lib.speex_preprocess_ctl(post, set_echo_state, echo)
    out = np.zeros(block, PCM)
    out_pointer = out.ctypes

    def step(mic_block, far_block):
        lib.speex_echo_cancellation(echo, mic_block.ctypes, far_block.ctypes, out_pointer)
        lib.speex_preprocess_run(post, out_pointer)
        return out

    result = in_blocks(step, from_floats(mic, PCM), from_floats(far, PCM), rate, block)
    lib.speex_preprocess_state_destroy(post)
    lib.speex_echo_state_destroy(echo)
    return result


SYSTEMS = {
    "untouched": lambda mic, far, rate: mic,
    "EchoCanceller": stream,
    "suppress=False": partial(stream, suppress=False),
    "denoise=True": partial(stream, denoise=True),
    "latency_ms=20": partial(stream, latency_ms=20),
    "latency_ms=8": partial(stream, latency_ms=8),
    "cancel": cancel,
    "AEC3": aec3,
    "Speex": speex,
}
