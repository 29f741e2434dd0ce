"""Recording streams on a PulseAudio server that stay on the device they were opened on.

When a device vanishes the server moves its streams to the default one, which may be our own virtual mic. Only
libpulse's DONT_MOVE flag prevents that, and PortAudio cannot set it.
"""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from functools import cache, partial
from typing import Any

import numpy as np

from ...errors import EchoCancelError
from ..ports import BLOCK_S, Callback, Port

FLOAT32LE, CONTEXT_READY, STREAM_READY = 5, 4, 2  # later states than the two ready ones are failures
NO_AUTOSPAWN, DONT_MOVE, ADJUST_LATENCY = 0x1, 0x200, 0x2000
SERVER_CHOOSES = 2**32 - 1
CONNECT_TIMEOUT_S, CONNECT_POLL_S = 5, 0.005
Request = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)


class SampleSpec(ctypes.Structure):
    _fields_ = ("format", c_int), ("rate", c_uint32), ("channels", ctypes.c_uint8)


@cache
def _libpulse() -> Any:
    library = ctypes.CDLL("libpulse.so.0")  # pactl, which has already run, needs it too
    handle = type("Handle", (c_void_p,), {})  # a subclass stays a pointer when it is returned
    for name in "threaded_mainloop_new", "threaded_mainloop_get_api", "context_new", "stream_new":
        getattr(library, f"pa_{name}").restype = handle
    library.pa_strerror.restype = c_char_p
    return library


def pulse_port(name: str, rate: int, channels: int) -> Port:
    return Port(name, rate, channels, partial(_stream, name, rate, channels))


@contextmanager
def _stream(name: str, rate: int, channels: int, callback: Callback) -> Iterator[None]:
    pa, frame_bytes, block_frames = _libpulse(), 4 * channels, round(BLOCK_S * rate)

    def read(_stream: int, _size: int, _: int) -> None:
        data, size = POINTER(ctypes.c_float)(), c_size_t()
        while pa.pa_stream_peek(stream, byref(data), byref(size)) == 0 and size.value:
            shape = size.value // frame_bytes, channels
            callback(np.ctypeslib.as_array(data, shape) if data else np.zeros(shape, np.float32), not data)
            pa.pa_stream_drop(stream)

    on_request = Request(read)

    def await_state(state: Callable[[], int], wanted: int) -> None:
        deadline_s = time.monotonic() + CONNECT_TIMEOUT_S
        while state() < wanted and time.monotonic() < deadline_s:
            time.sleep(CONNECT_POLL_S)
        if state() != wanted:
            raise EchoCancelError(f"cannot open {name}: {pa.pa_strerror(pa.pa_context_errno(context)).decode()}")

    with ExitStack() as stack:
        loop = pa.pa_threaded_mainloop_new()
        stack.callback(pa.pa_threaded_mainloop_free, loop)
        context = pa.pa_context_new(pa.pa_threaded_mainloop_get_api(loop), b"echocancel")
        stack.callback(pa.pa_context_unref, context)
        stack.callback(pa.pa_context_disconnect, context)
        pa.pa_context_connect(context, None, NO_AUTOSPAWN, None)
        pa.pa_threaded_mainloop_start(loop)
        stack.callback(pa.pa_threaded_mainloop_stop, loop)
        await_state(partial(pa.pa_context_get_state, context), CONTEXT_READY)

        block_bytes, flags = block_frames * frame_bytes, DONT_MOVE | ADJUST_LATENCY
        sizes = (c_uint32 * 5)(*[SERVER_CHOOSES] * 4, block_bytes)  # the last is the size of a read
        pa.pa_threaded_mainloop_lock(loop)
        stream = pa.pa_stream_new(context, b"echocancel", byref(SampleSpec(FLOAT32LE, rate, channels)), None)
        pa.pa_stream_set_read_callback(stream, on_request, None)
        pa.pa_stream_connect_record(stream, name.encode(), sizes, flags)
        pa.pa_threaded_mainloop_unlock(loop)
        await_state(partial(pa.pa_stream_get_state, stream), STREAM_READY)
        yield
