"""One self-contained HTML page about one or more measurements."""

import io
from base64 import b64encode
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

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<title>Echo report</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #1c1c1c; }
h2, td { overflow-wrap: anywhere; }
table { border-collapse: collapse; }
td, th { padding: .15rem .8rem; border-bottom: 1px solid #e3e3e3; text-align: right; }
td:first-child, th:first-child { text-align: left; padding-left: 0; }
.columns { display: flex; flex-wrap: wrap; gap: 1rem 3rem; align-items: start; }
.columns > div { flex: 1 1 20rem; }
h3 { margin-top: 0; }
figure { margin: .6rem 0; }
img, audio { width: 100%; }
</style>
<h1>Echo report</h1>
"""


def report(named: Named) -> str:
    parts = [PAGE]
    if len(named) > 1:
        header, *rows = row_each(named)
        parts += [_table(rows, header), _image(plot(named[:MOST_IN_FULL]), "ERLE over time")]
    if len(named) > MOST_IN_FULL:
        parts.append(f"<p>The first {MOST_IN_FULL} are plotted, and shown in full.</p>")
    shown = named[:MOST_IN_FULL]
    return "\n".join([*parts, *(_section(name, found, LISTEN_S / len(shown)) for name, found in shown), "</html>\n"])


def _section(name: str, found: Measurement, listen_s: float) -> str:
    details = found.details
    findings = "".join(f"<li>{_text(finding)}</li>" for finding in found.findings or ["Nothing stands out."])
    tracks = {"Far end": details.far, "Mic (before)": details.mic, "Output (after)": details.out}
    players = "".join(_player(label, track, listen_s) for label, track in tracks.items())
    extent = f" to the first {listen_s:.0f} s" if found.seconds > listen_s else ""
    picture = _image(plot([(name, found)]), "Who talks when, ERLE over time, spectrograms and the echo path")
    return (
        f'<h2>{_text(name)}</h2><div class="columns">{_table(side_by_side([(name, found)])[1:], [])}'
        f"<div><h3>Findings</h3><ul>{findings}</ul><h3>Listen{extent}</h3>{players}</div></div>{picture}"
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _table(rows: list[list[str]], header: list[str]) -> str:
    lines = [("th", header)] * bool(header) + [("td", row) for row in rows]
    cells = ("".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row) for tag, row in lines)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{b64encode(png).decode()}">'


def _player(label: str, track: Track, seconds: float) -> str:
    track, flac = track.at_rate(min(track.rate, LISTEN_RATE)), io.BytesIO()
    samples = Cursor(track).read(0, min(track.frames, round(seconds * track.rate)))
    soundfile.write(flac, samples.clip(-1, 1), track.rate, "PCM_16", format="FLAC")
    source = f"data:audio/flac;base64,{b64encode(flac.getvalue()).decode()}"
    return f'<figure><figcaption>{label}</figcaption><audio controls src="{source}"></audio></figure>'
