"""`echocancel demo`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from .options import FilterName
from .terminal import say

FAR_ONLY_S, DOUBLE_TALK_S = (0, 6), (6, 12)


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to leave the WAV files.")] = Path("echocancel-demo"),
    filter: FilterName = "subband",
) -> None:
    """Clean a simulated call, with no sound card."""
    from ..dsp.track import Track
    from ..io.audiofile import write_track
    from ..io.output import new_folder, unused_name
    from ..offline import cancel
    from ..samples import Floats, decibels
    from ..simulate import Scene, simulate

    scene = Scene(seconds=14, talk=(DOUBLE_TALK_S,), distortion=0.5, drift_ppm=60, delay_ms=85, erl_db=0)
    call = simulate(scene)
    out = cancel(call.mic, call.far, call.rate, filter=filter)
    folder = unused_name(folder)
    with new_folder(folder) as draft:
        for name, audio in {"mic": call.mic, "far": call.far, "out": out}.items():
            write_track(draft / f"{name}.wav", Track.of(audio, call.rate), "PCM_16")

    def level_db(audio: Floats, times_s: tuple[float, float]) -> float:
        return float(decibels((audio[slice(*map(scene.frame, times_s))] ** 2).mean()))

    echo_db = [level_db(audio, FAR_ONLY_S) for audio in (call.mic, out)]
    voice_db = [level_db(call.near, DOUBLE_TALK_S) - level_db(x - call.near, DOUBLE_TALK_S) for x in (call.mic, out)]
    say(f"A {scene.seconds} s call in an office, on a loudspeaker that distorts and a clock that drifts.")
    say(f"{'':46}{'before':>8}{'after':>8}")
    say(f"{'Far end alone: level (dBFS)':46}{echo_db[0]:8.1f}{echo_db[1]:8.1f}")
    say(f"{'Both talking: voice above everything else (dB)':46}{voice_db[0]:8.1f}{voice_db[1]:8.1f}")
    say(f"Listen to {folder / 'mic.wav'}, then {folder / 'out.wav'}.")
