import os
import pty
import subprocess
import sys
from contextlib import suppress

PROGRAM = """
import numba
from echocancel.cli.terminal import progress, show_compiling
from echocancel.compiled import jit
from echocancel.dsp.delay_line import peak
show_compiling()
with progress("Cleaning", 1):
    jit._compile(peak, (numba.float32[::1],), is_cached=False)
"""


def test_a_terminal_shows_a_bar_while_it_compiles_even_under_another():
    ours, theirs = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stderr=theirs, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # which is how a terminal ends
            while more := terminal.read(9999):
                shown += more
    assert (run.returncode, b"Cleaning" in shown, b"Compiling" in shown) == (0, True, True)
