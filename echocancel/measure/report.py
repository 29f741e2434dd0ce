"""One self-contained HTML page about one or more measurements."""

import io
from base64 import b64encode
from hashlib import sha256
from html import escape

import soundfile

from ..dsp.track import Cursor, Track
from ..text import printable
from .plots import plot
from .result import Measurement
from .tables import Named, row_each, side_by_side

LISTEN_S = 60  # shared among the measurements, which keeps the page small enough to send
LISTEN_RATE = 24000  # at most
MOST_IN_FULL = 6

# Starting a player stops the others. One that shares its recording takes up their position.
SWITCH = """let last;
document.addEventListener("play", ({target}) => {
  if (last && last !== target) {
    if (last.dataset.recording === target.dataset.recording && !last.ended) target.currentTime = last.currentTime;
    last.pause();
  }
  last = target;
}, true);"""
SWITCH_HASH = b64encode(sha256(SWITCH.encode()).digest()).decode()

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline';
               script-src 'sha256-HASH'">
<title>Echo report</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #1c1c1c; }
h2, figcaption, li { overflow-wrap: anywhere; }
.wide { overflow-x: auto; max-width: 100%; }
.wide img { min-width: 44rem; }
table { border-collapse: collapse; }
td, th { padding: .15rem .8rem; border-bottom: 1px solid #e3e3e3; text-align: right; }
td:first-child, th:first-child { text-align: left; padding-left: 0; }
.columns { display: flex; flex-wrap: wrap; gap: 1rem 3rem; align-items: start; }
.columns > div { flex: 1 1 20rem; min-width: 0; }
h3 { margin-top: 0; }
figure { margin: .6rem 0; }
img, audio { width: 100%; }
</style>
<script>SWITCH</script>
<h1>Echo report</h1>
""".replace("HASH", SWITCH_HASH).replace("SWITCH", SWITCH)


def report(named: Named, one_recording: bool = False) -> str:
    """With `one_recording`, the measurements are of several outputs for the same mic."""
    parts = [PAGE]
    if one_recording:
        header, *rows = side_by_side(named)
        parts += [_table(rows, header), _image(plot(named[:MOST_IN_FULL]), "ERLE over time"), _comparison(named)]
        return "\n".join([*parts, *(_section(name, found, "") for name, found in named[:MOST_IN_FULL]), "</html>\n"])
    if len(named) > 1:
        header, *rows = row_each(named)
        parts += [_table(rows, header), _image(plot(named[:MOST_IN_FULL]), "ERLE over time")]
    if len(named) > MOST_IN_FULL:
        parts.append(f"<p>The first {MOST_IN_FULL} are plotted, and shown in full.</p>")
    shown = named[:MOST_IN_FULL]
    for number, (name, found) in enumerate(shown):
        tracks = {"Far end": found.details.far, "Mic (before)": found.details.mic, "Output (after)": found.details.out}
        parts.append(_section(name, found, _players(tracks, LISTEN_S / len(shown), number)))
    return "\n".join([*parts, "</html>\n"])


def _comparison(named: Named) -> str:
    outs = {name: found.details.out for name, found in named[:MOST_IN_FULL]}
    return _players(
        {"Far end": named[0][1].details.far, "Mic (before)": named[0][1].details.mic} | outs, LISTEN_S / 2, 0
    )


def _players(tracks: dict[str, Track], listen_s: float, recording: int) -> str:
    is_cut = any(track.frames > listen_s * track.rate for track in tracks.values())
    players = "".join(_player(label, track, listen_s, recording) for label, track in tracks.items())
    return f"<h3>Listen{f' to the first {listen_s:.0f} s' * is_cut}</h3>{players}"


def _section(name: str, found: Measurement, players: str) -> str:
    findings = "".join(f"<li>{_text(finding)}</li>" for finding in found.findings or ["Nothing stands out."])
    picture = _image(plot([(name, found)]), "Who talks when, ERLE over time, spectrograms and the echo path")
    return (
        f'<h2>{_text(name)}</h2><div class="columns">{_table(side_by_side([(name, found)])[1:], [])}'
        f"<div><h3>Findings</h3><ul>{findings}</ul>{players}</div></div>{picture}"
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _table(rows: list[list[str]], header: list[str]) -> str:
    lines = [("th", header)] * bool(header) + [("td", row) for row in rows]
    cells = ("".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row) for tag, row in lines)
    return f"<div class=wide><table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table></div>"


def _image(png: bytes, description: str) -> str:
    return f'<div class=wide><img alt="{description}" src="data:image/png;base64,{b64encode(png).decode()}"></div>'


def _player(label: str, track: Track, seconds: float, recording: int) -> str:
    track, flac = track.at_rate(min(track.rate, LISTEN_RATE)), io.BytesIO()
    samples = Cursor(track).read(0, min(track.frames, round(seconds * track.rate)))
    soundfile.write(flac, samples.clip(-1, 1), track.rate, "PCM_16", format="FLAC")
    source = f"data:audio/flac;base64,{b64encode(flac.getvalue()).decode()}"
    audio = f'<audio controls data-recording="{recording}" src="{source}"></audio>'
    return f"<figure><figcaption>{_text(label)}</figcaption>{audio}</figure>"
