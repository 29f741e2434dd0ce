"""A node in PipeWire's graph, through libpipewire's filter interface (pipewire/filter.h).

The mic and the far end come in, and the cleaned mic goes out, all within one cycle of the graph. So there is no buffer
to add latency, and no second clock to follow. A port without a link gives silence.
"""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, c_char, c_float, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache, partial
from typing import Any

import numpy as np

from ...errors import EchoCancelError
from ...samples import Floats
from ..ports import BLOCK_S, Callback, Port

NODE = "echocancel"
INPUTS, OUTPUT = ("mic", "left", "right"), "out"  # each port's name is also its channel's
INPUT_DIRECTION, OUTPUT_DIRECTION, MAP_BUFFERS, RT_PROCESS = 0, 1, 1, 4
MAX_BLOCK_S = 0.1  # a longer cycle is cleaned in pieces


class Clock(ctypes.Structure):
    """The start of `spa_io_position`."""

    _fields_ = (
        ("flags", c_uint32),
        ("id", c_uint32),
        ("name", c_char * 64),
        ("nsec", c_uint64),
        ("rate_numerator", c_uint32),
        ("rate", c_uint32),
        ("position", c_uint64),
        ("duration", c_uint64),
    )


Process = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Clock))


class FilterEvents(ctypes.Structure):
    _fields_ = ("version", c_uint32), ("earlier", c_void_p * 6), ("process", Process), ("drained", c_void_p)


@cache
def _libpipewire() -> tuple[Any, Any]:
    """And its function that gives a port's samples, which keeps the GIL."""
    library, handle = ctypes.CDLL("libpipewire-0.3.so.0"), type("Handle", (c_void_p,), {})
    for name in "thread_loop_new", "thread_loop_get_loop", "properties_new", "filter_new_simple", "filter_add_port":
        getattr(library, f"pw_{name}").restype = handle
    samples_of = ctypes.PyDLL("libpipewire-0.3.so.0").pw_filter_get_dsp_buffer
    samples_of.restype = c_void_p
    library.pw_init(None, None)
    return library, samples_of


def node_port(rate: int) -> Port:
    return Port("PipeWire", rate, 1, partial(_node, rate))


@contextmanager
def _node(rate: int, callback: Callback) -> Iterator[None]:
    pw, samples_of = _libpipewire()
    heard, cleaned = (np.zeros((round(MAX_BLOCK_S * rate), channels), np.float32) for channels in (len(INPUTS), 1))
    expected = [0, 0]  # the clock's id and its next position

    def properties(values: dict[str, object]) -> Any:
        made = pw.pw_properties_new(None)
        for key, value in values.items():
            pw.pw_properties_set(made, key.encode(), str(value).encode())
        return made

    def add_port(name: str, direction: int) -> Any:
        values: dict[str, object] = {"format.dsp": "32 bit float mono audio", "port.name": name, "audio.channel": name}
        return pw.pw_filter_add_port(node, direction, MAP_BUFFERS, c_size_t(8), properties(values), None, 0)

    def samples(port: Any, frames: int) -> Floats:
        at = samples_of(port, frames)
        return np.asarray((c_float * frames).from_address(at)) if at else np.zeros(frames, np.float32)

    def process(_: int, position: Any) -> None:
        clock = position.contents
        frames, missed = clock.duration, (clock.position - expected[1]) * (clock.id == expected[0])
        expected[:] = clock.id, clock.position + frames
        *inputs, out = (samples(port, frames) for port in ports)
        if clock.rate != rate:  # with no callbacks, the keeper says that the node has stopped
            out.fill(0)
            return
        if missed > 0:  # silence in their place keeps the echo in step with what was played before
            heard.fill(0)
            callback(cleaned[:missed], True, heard[:missed])
        for start in range(0, frames, len(heard)):
            size = min(frames - start, len(heard))
            for channel, block in enumerate(inputs):
                heard[:size, channel] = block[start : start + size]
            callback(cleaned[:size], False, heard[:size])
            out[start : start + size] = cleaned[:size, 0]

    events = FilterEvents(process=Process(process))
    settings: dict[str, object] = {
        "node.name": NODE,
        "media.type": "Audio",
        "media.category": "Filter",
        "media.role": "DSP",
        "node.latency": f"{round(BLOCK_S * rate)}/{rate}",
        "node.rate": f"1/{rate}",
        "node.force-rate": rate,  # a filter has no resampler
        "node.always-process": "true",
        "node.autoconnect": "false",  # or the session manager might send the mic to a loudspeaker
    }
    with ExitStack() as stack:
        loop = pw.pw_thread_loop_new(NODE.encode(), None)
        stack.callback(pw.pw_thread_loop_destroy, loop)
        node = pw.pw_filter_new_simple(
            pw.pw_thread_loop_get_loop(loop), NODE.encode(), properties(settings), ctypes.byref(events), None
        )
        if not node:
            raise EchoCancelError("cannot make a PipeWire node")
        stack.callback(pw.pw_filter_destroy, node)
        ports = [*(add_port(name, INPUT_DIRECTION) for name in INPUTS), add_port(OUTPUT, OUTPUT_DIRECTION)]
        if pw.pw_filter_connect(node, RT_PROCESS, None, 0) < 0:
            raise EchoCancelError("cannot connect to PipeWire")
        pw.pw_thread_loop_start(loop)
        stack.callback(pw.pw_thread_loop_stop, loop)
        yield
