"""`echocancel live`"""

import math
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from ..errors import EchoCancelError
from .options import DelayHint, Denoise, FilterName, Latency, NoSuppress, canceller_options
from .terminal import say, tell

if TYPE_CHECKING:
    from ..live.engine import Engine


def live(
    input_device: Annotated[str | None, Option(metavar="D", help="The mic: a number or part of a name.")] = None,
    output_device: Annotated[str | None, Option(metavar="D", help="The loudspeaker.")] = None,
    play: Annotated[Path | None, Option(metavar="FILE", help="Play this in a loop, not the bundled speech.")] = None,
    record: Annotated[Path | None, Option(metavar="DIR", help="Save a session in this new folder.")] = None,
    duration: Annotated[float | None, Option(metavar="S", help="Stop after so many seconds.")] = None,
    call: Annotated[bool, Option("--call", help="Cancel what the system plays, and offer a clean mic.")] = False,
    far_device: Annotated[str | None, Option(metavar="D", help="With --call: a cable with the far end.")] = None,
    send_device: Annotated[str | None, Option(metavar="D", help="With --call: a cable to the call app.")] = None,
    loopback: Annotated[bool, Option("--loopback", help="With --call: take the far end by loopback.")] = False,
    make_default: Annotated[bool, Option("--make-default", help="With --call: be the default mic meanwhile.")] = False,
    on_demand: Annotated[
        bool, Option("--on-demand", help="With --call: open the mic only while an app listens, and wait for devices.")
    ] = False,
    rate: Annotated[int | None, Option(metavar="HZ", help="Open the devices at this rate, not their own.")] = None,
    filter: FilterName = "subband",
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    delay_hint_ms: DelayHint = None,
    latency_ms: Latency = None,
) -> None:
    """Cancel echo on the mic and loudspeaker: as a trial, or for a call app."""
    if duration is not None and not duration > 0:
        raise EchoCancelError(f"--duration is {duration:g}; it must be above zero")
    if play and call:
        raise EchoCancelError("--play is not for --call")
    if not call and (far_device or send_device or loopback or make_default or on_demand):
        raise EchoCancelError("--far-device, --send-device, --loopback, --make-default and --on-demand need --call")
    from ..limits import check_rate
    from .display import watch

    rate = None if rate is None else check_rate(rate)
    options = canceller_options(filter, no_suppress, denoise, delay_hint_ms, latency_ms)
    with ExitStack() as stack:
        if call:
            from ..live.call import CallOptions, call_rig
            from ..live.engine import Engine
            from ..live.ports import APP_MIC

            devices = input_device, output_device, far_device, send_device
            rig = call_rig(CallOptions(*devices, loopback, rate, make_default, on_demand))
            engine = Engine(rig, record, lambda _: None, math.inf, **options)
            stack.enter_context(engine.running(waits=on_demand))
            tell(f"In the call app, choose {rig.devices[APP_MIC]} as the microphone.")
            keep_playing: Callable[[], None] = engine.check
        else:
            options |= {"input_device": input_device, "output_device": output_device, "device_rate": rate}
            engine, keep_playing = _trial(stack, play, record=record, **options)
        with suppress(KeyboardInterrupt):
            watch(engine, duration or math.inf, keep_playing, fancy=sys.stdout.isatty())
    if engine.recorder:
        say(f"Wrote {record}; `echocancel measure` says how it went.")
        if engine.recorder.stopped_early:
            raise Exit(1)


def _trial(stack: ExitStack, file: Path | None, **options: Any) -> tuple["Engine", Callable[[], None]]:
    from ..assets import ASSETS
    from ..io.audiofile import open_track
    from ..live.canceller import LiveCanceller

    track = open_track(file or ASSETS / "speech" / "far.flac")
    track = track.mono() if track.channels > 2 else track
    canceller = LiveCanceller(far_channels=track.channels, **options)
    blocks = chain.from_iterable(blocks() for blocks in repeat(track.blocks))

    def keep_playing() -> None:
        while canceller.queued_s < 2:
            canceller.play(next(blocks), track.rate)

    keep_playing()
    return stack.enter_context(canceller).engine, keep_playing
