"""Figures 1-4 of the RLS-TOT paper, and the variable versions that it proposes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..filters import Apa, DrFrls, Rls, RlsNkp, RlsTot, SampleFilter
from ..samples import Audio, amplitude
from ..simulate import PathChange, Scene, simulate
from ..simulate.sources import echo_path
from .curves import learning_curves
from .result import Result, new_figure

RATE = 8000
STEP_S = 0.125  # between looks at the misalignment
LINE = Scene(seconds=5, rate=RATE, far="ar1", talk=(), erl_db=0, delay_ms=0, noise_db=-20)
ROOM = replace(LINE, seconds=24, far="speech", noise_db=-10)
FAR_POWER = amplitude(LINE.far_dbfs) ** 2  # the paper's is one, so an absolute delta is given in this unit
LINE_SEEDS, ROOM_SEEDS = 5, 3


def line_path(model: int) -> Audio:
    return np.pad(echo_path(f"g168-d{model}", RATE), (0, 512))[:512]


def changing(scene: Scene, path: Audio, later_path: Audio) -> Scene:
    """The path changes halfway."""
    return replace(scene, path=path, path_change=PathChange(scene.seconds / 2, later_path))


def misalignments_db(filters: Mapping[str, SampleFilter], scene: Scene, seeds: int = LINE_SEEDS) -> dict[str, Audio]:
    """Medians, since a take can stall."""
    curves = learning_curves(filters, scene, seeds, STEP_S, "median")
    return {name: curve.misalignment_db for name, curve in curves.items()}


def settled(curve: Audio) -> float:
    """Over the last half second before the halfway point."""
    return float(curve[len(curve) // 2 - 4 : len(curve) // 2].mean())


def draw(axes: Axes, curves: dict[str, Audio], title: str) -> None:
    for name, curve in curves.items():
        axes.plot(np.arange(1, len(curve) + 1) * STEP_S, curve, label=name, linewidth=1.2)
    axes.set(title=title, xlabel="Time (s)", ylabel="Misalignment (dB)")
    axes.legend(fontsize=8)


def figure_1(seed: int) -> list[Result]:
    figure, table = new_figure(), [["L", "RLS", "RLS-TOT, P = 2", "P = 4", "P = 8"]]
    for axes, side in zip(figure.subplots(1, 2), (16, 32), strict=True):
        ranks, length = np.arange(1, side + 1), 2 * side * side
        order = 2**4 + 2 * (ranks * side * 2) ** 2
        axes.semilogy(ranks, np.full(side, length**2), label="RLS")
        axes.semilogy(ranks, order, ".-", label="RLS-TOT")
        axes.set(title=f"L = {length}", xlabel="P", ylabel="Order of operations a sample")
        axes.legend()
        table.append([str(length), str(length**2), *(str(order[rank - 1]) for rank in (2, 4, 8))])
    return [Result("rls-tot-figure-1", figure, table)]


def figure_2(seed: int) -> list[Result]:
    printed: dict[str, Any] = {"start": "printed", "delta": 10 * FAR_POWER, "memory_2": 45}
    filters = {
        "RLS, K = 5": Rls(512, 5),
        "RLS-NKP as printed": RlsNkp(**printed),
        "RLS-TOT as printed": RlsTot(**printed),
        "RLS-NKP, our defaults": RlsNkp(),
        "RLS-TOT, our defaults": RlsTot(),
    }
    paths, scene = {model: line_path(model) for model in range(2, 10)}, replace(LINE, seed=seed)
    curves = {model: misalignments_db(filters, changing(scene, path, -path)) for model, path in paths.items()}
    figure = new_figure()
    for axes, model in zip(figure.subplots(1, 2), (2, 3), strict=True):
        draw(axes, curves[model], f"G.168 D.{model}")
    rows = [
        [f"D.{model}", *(f"{settled(curve):.1f} / {curve[23]:.1f}" for curve in named.values())]
        for model, named in curves.items()
    ]
    return [
        Result("rls-tot-figure-2", figure, [["Misalignment (dB): settled / 0.5 s after the flip", *filters], *rows])
    ]


def figures_3_and_4(seed: int) -> list[Result]:
    path = echo_path("living-room", RATE)[:2048]
    scene = changing(replace(ROOM, seed=seed), path, -path)
    printed: dict[str, Any] = {"start": "printed", "delta": 100 * FAR_POWER}
    filters: dict[str, SampleFilter] = {
        "APA, step 1, delta 20": Apa(2048, 8, 1, regularisation=20),
        "APA, step 0.05, delta 20": Apa(2048, 8, 0.05, regularisation=20),
        "APA, step 0.2, delta 2048": Apa(2048, 8, 0.2, regularisation=2048),
        "DR-FRLS, N = 12": DrFrls(2048, 12),
        "RLS-NKP as printed": RlsNkp((64, 32), 8, 100, **printed),
        "RLS-TOT as printed": RlsTot((32, 32, 2), 8, 100, **printed),
        "RLS-TOT, our defaults": RlsTot((32, 32, 2), 8, 100),
    }
    curves = misalignments_db(filters, scene, ROOM_SEEDS)
    tracking, responses = new_figure(4), new_figure(4.5)
    draw(tracking.subplots(), curves, "Speech in a room, 2048 taps, SNR 10 dB")
    call = simulate(scene)
    shown = {"True": call.path}
    for name in "APA, step 1, delta 20", "DR-FRLS, N = 12", "RLS-TOT as printed":
        filters[name].process(call.mic[: 12 * RATE], call.far[: 12 * RATE])
        shown[name] = filters[name].impulse_response
    for axes, (name, response) in zip(responses.subplots(2, 2, sharey=True).flat, shown.items(), strict=True):
        axes.plot(response, linewidth=0.5)
        axes.set(title=name, xlabel="Tap")
    rows = [[name, f"{settled(curve):.1f}", f"{curve[-1]:.1f}"] for name, curve in curves.items()]
    likeness = [[name, f"{np.corrcoef(path, response)[0, 1]:.2f}"] for name, response in list(shown.items())[1:]]
    return [
        Result("rls-tot-figure-3", tracking, [["Misalignment (dB)", "At 12 s", "12 s after the flip"], *rows]),
        Result("rls-tot-figure-4", responses, [["Estimate at 12 s", "Correlation with the truth"], *likeness]),
    ]


def variable_versions(seed: int) -> list[Result]:
    """Each beside the fixed memory that settles as low."""
    path = line_path(2)
    scene = replace(LINE, path=path, seconds=16, seed=seed)
    events = {
        "Sign flip": changing(scene, path, -path),
        "Shift by 12 taps": changing(scene, path, np.roll(path, 12)),
        "Change to D.3": changing(scene, path, line_path(3)),
        "Double talk": replace(scene, talk=((8, 12),)),
    }
    fixed = {f"Fixed, K = {k}": RlsTot(memory=k) for k in (45, 90, 130, 160, 200)}
    variable = {
        f"Variable {kind}, K = {k}": RlsTot(memory=k, variable=kind)
        for kind, k in (("forgetting", 200), ("regularisation", 3))
    }
    steady = misalignments_db(fixed | variable, replace(scene, seconds=8))
    levels_db = {name: curve[-4:].mean() for name, curve in steady.items()}
    filters: dict[str, SampleFilter] = {}
    for name, filter in variable.items():
        equal = min(fixed, key=lambda other: abs(levels_db[other] - levels_db[name]))
        filters |= {name: filter, equal: fixed[equal]}
    curves = {event: misalignments_db(filters, changed) for event, changed in events.items()}
    figure, table = new_figure(6), [["Misalignment (dB): 0.5 s after a change; through the talk", "Settled", *events]]
    for axes, event in zip(figure.subplots(2, 2).flat, events, strict=True):
        draw(axes, curves[event], event)
    for name in filters:
        *changes, talk = (named[name] for named in curves.values())
        figures_db = settled(talk), *(curve[67] for curve in changes), talk[64:96].mean()
        table.append([name, *(f"{figure_db:.1f}" for figure_db in figures_db)])
    return [Result("rls-tot-variable", figure, table)]


EXPERIMENTS: list[Callable[[int], list[Result]]] = [figure_1, figure_2, figures_3_and_4, variable_versions]
