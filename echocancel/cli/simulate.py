"""`echocancel simulate`"""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import EchoCancelError
from .measure import show, write
from .options import DelayHint, Denoise, Latency, NoSuppress, canceller_options
from .terminal import progress, tell

Number = float | None
Texts = list[str] | None


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="The session folder to make.")],
    path: Annotated[
        str | None,
        _option("PATH", "g168-d2 to -d9, laptop, office, living-room, meeting-room, hall, or a file. [office]"),
    ] = None,
    filters: Annotated[Texts, Option("--filter", metavar="NAME", help="Repeat it to compare. [subband]")] = None,
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    delay_hint_ms: DelayHint = None,
    latency_ms: Latency = None,
    seed: Annotated[int | None, _option("N", "Another take. [0]")] = None,
    seconds: Annotated[Number, _option("S", "The length. [20]")] = None,
    rate: Annotated[int | None, _option("HZ", "The sample rate. [8000 for G.168, else 16000]")] = None,
    far: Annotated[str | None, _option("SOURCE", "speech, white, ar1, css, or a file. [speech]")] = None,
    far_dbfs: Annotated[Number, _option("DB", "The far end's level. [-26]")] = None,
    far_pause: Annotated[Texts, _option("START:END", "Seconds in which the far end is silent. Repeatable.")] = None,
    erl_db: Annotated[Number, _option("DB", "Echo return loss. [6]")] = None,
    delay_ms: Annotated[Number, _option("MS", "Bulk delay. [40]")] = None,
    near: Annotated[str | None, _option("SOURCE", "talker, css-double, or a file. [talker]")] = None,
    talk: Annotated[Texts, _option("START:END", "Seconds in which it talks. Repeatable. [55% to 80%]")] = None,
    no_talk: Annotated[bool, Option("--no-talk", help="Nobody talks at the near end.")] = False,
    talk_db: Annotated[Number, _option("DB", "The talker against the echo. [0]")] = None,
    noise: Annotated[str | None, _option("SOURCE", "white, ar1, or a file. [white]")] = None,
    noise_db: Annotated[Number, _option("DB", "The noise against the echo. [-50]")] = None,
    distortion: Annotated[Number, _option("AMOUNT", "1 is a small loudspeaker turned up loud.")] = None,
    limiter: Annotated[Number, _option("AMOUNT", "At 1, the loudspeaker holds down all above the usual level.")] = None,
    compressor: Annotated[Number, _option("AMOUNT", "The same, in each of several bands.")] = None,
    rattle: Annotated[Number, _option("AMOUNT", "1 is a loose case.")] = None,
    movement: Annotated[Number, _option("AMOUNT", "1 is a laptop that is carried about.")] = None,
    volume: Annotated[Texts, _option("TIME:DB", "The volume from then on. Repeatable.")] = None,
    path_change: Annotated[str | None, _option("TIME:PATH", "Another echo path from then on.")] = None,
    fade_s: Annotated[float, _option("S", "Make the path change gradual.")] = 0,
    right_path: Annotated[str | None, _option("PATH", "Stereo: a second loudspeaker's path.")] = None,
    right: Annotated[str | None, _option("SOURCE", "What that plays. [other speech]")] = None,
    right_db: Annotated[Number, _option("DB", "Its level against the first. [0]")] = None,
    right_multiple: Annotated[Number, _option("X", "It plays the left channel times this; -1 inverts.")] = None,
    right_missing: Annotated[bool, Option("--right-missing", help="The far end lacks the right channel.")] = False,
    second_path: Annotated[str | None, _option("PATH", "A second echo, from another device.")] = None,
    second_delay_ms: Annotated[Number, _option("MS", "Its bulk delay. [300]")] = None,
    second_db: Annotated[Number, _option("DB", "Its level against the first. [-6]")] = None,
    second_drift_ppm: Annotated[Number, _option("PPM", "Its clock's drift.")] = None,
    second_off: Annotated[Texts, _option("START:END", "Seconds in which it is silent. Repeatable.")] = None,
    lost_share: Annotated[Number, _option("SHARE", "Of packets, from 0 to 1, that the far end lacks.")] = None,
    packet_ms: Annotated[Number, _option("MS", "A packet's length. [20]")] = None,
    concealment: Annotated[str | None, _option("KIND", "What plays then: pitch, repeat or recovered. [pitch]")] = None,
    far_codec: Annotated[str | None, _option("CODEC", "gsm, opus or mulaw, before the loudspeaker.")] = None,
    mic_codec: Annotated[str | None, _option("CODEC", "The same, after the mic.")] = None,
    opus_kbps: Annotated[Number, _option("KBPS", "Opus's bit rate. [12]")] = None,
    jump: Annotated[Texts, _option("TIME:MS", "Add to the delay from then on. Repeatable.")] = None,
    drop_every_s: Annotated[Number, _option("S", "The mic loses 10 ms this often.")] = None,
    drift_ppm: Annotated[Number, _option("PPM", "Clock drift; above zero, the delay grows.")] = None,
    mic_gain_db: Annotated[Number, _option("DB", "The mic's gain. It clips from about 20.")] = None,
    mic_denoiser: Annotated[Number, _option("AMOUNT", "At 1, the mic turns its own noise down by 20 dB.")] = None,
    mic_canceller_db: Annotated[Number, _option("DB", "The system's own canceller removes about this much.")] = None,
    mic_canceller_lapses: Annotated[Number, _option("SHARE", "Of the time, in which that fails. [0.1]")] = None,
    agc: Annotated[bool, Option("--agc", help="The mic has its own gain control.")] = False,
    gate: Annotated[bool, Option("--gate", help="The mic has its own noise gate.")] = False,
    speaker_off: Annotated[Texts, _option("START:END", "Seconds on mute or headphones. Repeatable.")] = None,
    returned_db: Annotated[Number, _option("DB", "The far end holds a copy of the talker, this loud.")] = None,
    returned_ms: Annotated[Number, _option("MS", "How late that copy is. [300]")] = None,
    returned_path: Annotated[str | None, _option("PATH", "What it passed through, or none. [living-room]")] = None,
    bleed: Annotated[bool, Option("--bleed", help="That copy is only recorded, and not played.")] = False,
    far_cut: Annotated[Texts, _option("START:END", "Seconds that the far recording lacks. Repeatable.")] = None,
    mic_cut: Annotated[Texts, _option("START:END", "Seconds that the mic recording lacks. Repeatable.")] = None,
) -> None:
    """Simulate a call on a known echo path, cancel its echo, and measure the result."""
    from ..canceller import EchoCanceller
    from ..io.output import check_folder
    from ..measure import measure_session
    from ..simulate import PathChange, Scene
    from ..simulate.call import TapedCall

    settings: dict[str, Any] = {
        "path": path, "seed": seed, "seconds": seconds, "rate": rate, "far": far, "far_dbfs": far_dbfs,
        "erl_db": erl_db, "delay_ms": delay_ms, "near": near, "talk_db": talk_db, "noise": noise, "noise_db": noise_db,
        "distortion": distortion, "right_path": right_path, "drop_every_s": drop_every_s, "drift_ppm": drift_ppm,
        "mic_gain_db": mic_gain_db, "agc": agc, "gate": gate, "mic_denoiser": mic_denoiser,
        "limiter": limiter, "rattle": rattle, "movement": movement, "right": right, "right_db": right_db,
        "far_pauses": _pairs("--far-pause", far_pause), "talk": () if no_talk else _pairs("--talk", talk),
        "volume": _pairs("--volume", volume), "jumps": _pairs("--jump", jump),
        "speaker_off": _pairs("--speaker-off", speaker_off), "returned_db": returned_db, "returned_ms": returned_ms,
        "returned_path": returned_path, "returned_plays": not bleed,
        "far_cuts": _pairs("--far-cut", far_cut), "mic_cuts": _pairs("--mic-cut", mic_cut),
        "compressor": compressor, "right_multiple": right_multiple, "right_missing": right_missing,
        "second_path": second_path, "second_delay_ms": second_delay_ms, "second_db": second_db,
        "second_drift_ppm": second_drift_ppm, "second_off": _pairs("--second-off", second_off),
        "lost_share": lost_share, "packet_ms": packet_ms, "concealment": concealment,
        "far_codec": far_codec, "mic_codec": mic_codec, "opus_kbps": opus_kbps,
        "mic_canceller_db": mic_canceller_db, "mic_canceller_lapses": mic_canceller_lapses,
    }  # fmt: skip
    _need("--right-path", right_path, right_multiple=right_multiple, right_missing=right_missing or None)
    _need("--second-path", second_path, second_delay_ms=second_delay_ms, second_db=second_db)
    _need("--second-path", second_path, second_drift_ppm=second_drift_ppm, second_off=second_off or None)
    _need("--lost-share", lost_share, packet_ms=packet_ms, concealment=concealment)
    _need("an opus codec", "opus" in (far_codec, mic_codec) or None, opus_kbps=opus_kbps)
    _need("--mic-canceller-db", mic_canceller_db, mic_canceller_lapses=mic_canceller_lapses)
    if returned_db is None and (returned_ms is not None or returned_path or bleed):
        raise EchoCancelError("--returned-ms, --returned-path and --bleed need --returned-db")
    if path_change:
        at_s, _, other = path_change.partition(":")
        settings["path_change"] = PathChange(_number("--path-change", at_s), other, fade_s)
    elif fade_s:
        raise EchoCancelError("--fade-s needs a --path-change")
    given = {name: value for name, value in settings.items() if value is not None}
    if returned_path == "none":
        given["returned_path"] = None
    scene = Scene(**given)
    check_folder(folder)
    call = TapedCall(scene, folder)
    names = filters or ["subband"]
    runs = {name: canceller_options(name, no_suppress, denoise, delay_hint_ms, latency_ms) for name in names}
    for options in runs.values():
        EchoCanceller(scene.rate, **options)  # refuses bad settings before anything is written
    named = []
    with progress("Cancelling", len(runs)) as advance:
        for name, options in runs.items():
            session = folder / re.sub(r"[^\w=.-]", "_", name) if len(runs) > 1 else folder
            call.save(session, **options)
            named.append((name, measure_session(session, advance)))
    show(named)
    tell(f"Wrote {folder}")
    if len(named) > 1:
        write(named, plot=folder / "comparison.png")


def _need(option: str, value: object, **details: object) -> None:
    """Refuse options that would do nothing without this one."""
    for name, detail in details.items():
        if value is None and detail is not None:
            raise EchoCancelError(f"--{name.replace('_', '-')} needs {option}")


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise EchoCancelError(f"{option} takes two parts with a colon between, and {text!r} is not a number") from None


def _pairs(option: str, texts: Texts) -> tuple[tuple[float, float], ...] | None:
    parts = [text.partition(":") for text in texts or ()]
    return tuple((_number(option, first), _number(option, second)) for first, _, second in parts) or None
