"""The per-sample filters: speed beside pyroomacoustics, quality in the pipeline, and a soak. See docs/filters.md."""

import argparse
from functools import partial
from time import process_time

import numpy as np
from tables import best_seconds, show

from echocancel import EchoCanceller
from echocancel.filters import EchoTlms, Nlms, Rls, RlsTot
from echocancel.filters.names import NAMES
from echocancel.samples import decibels, rms
from echocancel.simulate import Scene, simulate
from echocancel.simulate.sources import convolve


def ratio_db(above, below, part):
    return 2 * decibels(rms(above[part]) / rms(below[part]))


def speed():
    from pyroomacoustics import adaptive

    call = simulate(Scene(path="g168-d2", far="ar1", seconds=4))
    pairs = list(zip(call.far[:2000].tolist(), call.mic[:2000].tolist(), strict=True))
    their_rls, their_nlms = (
        best_seconds(lambda f=f: [f.update(*pair) for pair in pairs]) / len(pairs)
        for f in (adaptive.RLS(512), adaptive.NLMS(2048))
    )
    yield "Filter", "µs a sample", "pyroomacoustics", "Times faster", "Share of real time at 8 kHz"
    for name, filter, theirs in (
        ("RLS, 512 taps", Rls(512), their_rls),
        ("NLMS, 2048 taps", Nlms(2048), their_nlms),
        ("RLS-TOT, 512 taps, rank 3, beside their RLS", RlsTot(), their_rls),
        ("RLS-TOT, 2048 taps, rank 8", RlsTot((32, 32, 2), 8, 100), None),
    ):
        ours = best_seconds(partial(filter.process, call.mic, call.far)) / len(call.mic)
        beside = (f"{1e6 * theirs:.1f}", f"{theirs / ours:.0f}") if theirs else ("", "")
        yield name, f"{1e6 * ours:.2f}", *beside, f"{8000 * ours:.3f}"


def pipeline():
    scenes = [{"path": "g168-d2"}, {}, {"distortion": 1}, {"drift_ppm": 200}]
    calls = [simulate(Scene(seconds=12, talk=(), **settings)) for settings in scenes]
    talking = simulate(Scene(seconds=12, talk=((5, 12),)))
    yield "Filter", "Line", "Office", "Distorting", "Drifting", "Voice in double talk"
    for name in NAMES:
        linear = {"filter": name, "suppress": False}
        cells = [ratio_db(call.mic, call.run(**linear), slice(5 * call.rate, None)) for call in calls]
        cells.append(ratio_db(talking.near, talking.run(**linear) - talking.near, slice(5 * talking.rate, None)))
        yield f"`{name}`", *(f"{cell:.0f}" for cell in cells)


def printed():
    scenes = [{"path": "g168-d2", "far_dbfs": far_dbfs} for far_dbfs in (-55, -26, -15)] + [{}]
    calls = [simulate(Scene(seconds=10, talk=(), **settings)) for settings in scenes]
    yield "ERLE (dB)", "Line, -55 dBFS", "Line, -26 dBFS", "Line, -15 dBFS", "Office"
    for name in "rls-tot:printed", "rls-nkp:printed", "tlms:printed":
        cells = [ratio_db(c.mic, c.run(filter=name, suppress=False), slice(5 * c.rate, None)) for c in calls]
        yield f"`{name}`", *(f"{cell:.0f}" for cell in cells)


def memory():
    """Loudspeakers in an office, with speech x, the sample p before it, and a knee k at 2.5 times its level."""
    speakers = {
        "Linear": lambda x, p, k: x,
        "Clips": lambda x, p, k: k * np.tanh(x / k),
        "Gain sags": lambda x, p, k: x / (1 + (p / k) ** 2),
        "Gain leans": lambda x, p, k: x * (1 + 0.5 * np.tanh(p / k)),
        "Treble, then clips": lambda x, p, k: k * np.tanh(2 * (x - 0.8 * p) / k),
    }
    fars = [simulate(Scene(seconds=14, seed=seed)).far for seed in (1, 2, 3)]
    yield "ERLE (dB)", *speakers, "Share of real time"
    for name in "tlms", "tlms:rank=2,order=2", "tlms:rank=3,order=2":
        cells, busy_s = [], 0
        for speaker in speakers.values():
            takes_db = []
            for far in fars:
                call = simulate(Scene(seconds=14, talk=(), far=speaker(far, np.roll(far, 1), 2.5 * rms(far))))
                canceller, start_s = EchoCanceller(call.rate, name, suppress=False), process_time()
                takes_db.append(ratio_db(call.mic, canceller.process(call.mic, far), slice(8 * call.rate, None)))
                busy_s += process_time() - start_s
            cells.append(f"{np.mean(takes_db):.1f}")
        yield f"`{name}`", *cells, f"{busy_s / (14 * len(fars) * len(speakers)):.2f}"


def soak():
    """Ten minutes of speech on a line, with a minute each of silence, faint noise and a tone."""
    call, random, minute = simulate(Scene(path="g168-d2", seconds=600)), np.random.default_rng(0), 60 * 8000
    far = call.far.reshape(10, minute).copy()
    far[2], far[4], far[6] = (
        0,
        5e-5 * random.standard_normal(minute),
        0.07 * np.sin(2 * np.pi * 1004 / 8000 * np.arange(minute)),
    )
    far = far.ravel()
    mic = convolve(far, np.pad(call.path, (100, 0))) + call.noise
    yield "ERLE (dB), minute", "2", "4, after silence", "6, after faint noise", "8, after a tone", "10"
    runs = {"`RlsTot()`": RlsTot(), "`EchoTlms()`": EchoTlms()}
    runs |= {f"`{name}`": EchoCanceller(8000, name, suppress=False) for name in ("rls-tot", "tlms")}
    for name, filter in runs.items():
        out = filter.process(mic, far)
        yield name, *(f"{ratio_db(mic, out, slice(i * minute, (i + 1) * minute)):.1f}" for i in (1, 3, 5, 7, 9))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (speed, pipeline, printed, memory, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    show(tables[parser.parse_args().table]())
