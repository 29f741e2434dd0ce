"""Compile ahead of time, as in a Dockerfile, so that no later start has to."""

import os
import subprocess
import sys
from collections.abc import Iterable

from .canceller import EchoCanceller
from .compiled.cache import NOT_KEPT, family_cpu
from .errors import EchoCancelError
from .filters.names import DEFAULT, sample_filter
from .live.callback import compiled_callback, new_callback_state

RATE = 16000  # one compilation serves all rates


def prepare(*filters: str) -> None:
    """For the default filter and these, for this processor and for any other of its family."""
    for filter in filters:
        sample_filter(filter, RATE)  # which refuses a bad name at once
    program = f"import sys; from {__name__} import compile_all; compile_all(sys.argv[1:])"
    environment = os.environ | {"NUMBA_CPU_NAME": family_cpu(), "NUMBA_CPU_FEATURES": ""}
    compile_all(filters)  # first, or it would find the family's in the cache and take that
    done = subprocess.run([sys.executable, "-c", program, *filters], env=environment, capture_output=True, text=True)
    if done.returncode or NOT_KEPT in done.stderr:
        raise EchoCancelError(f"cannot prepare: {done.stderr.strip().rpartition(chr(10))[2]}")


def compile_all(filters: Iterable[str]) -> None:
    for filter in DEFAULT, *filters:
        compiled_callback(EchoCanceller(RATE, filter), new_callback_state(RATE, RATE, None, 1))
