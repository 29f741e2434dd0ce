"""The signs of who talks. They come from the mic, the far end and the time map: no canceller or network has a say."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..dsp.track import Cursor, Track
from ..offline.ridges import Ridge
from ..offline.spectra import RATE, SILENT
from ..offline.timemap import Stretch
from ..samples import Audio, Floats
from .arrivals import HOP_S, Block, cut
from .echo_fit import BINS, FRAME, Split, split
from .misfit import expected_rest
from .smoothing import moving_sum, smoothed

PIECE_BLOCKS = 8  # 25 s, which share a model of the misfit
CHANCE, SURPLUS_BINS = 4, 2  # times the expected power, which so many bins to either side seldom reach by chance
FAINTEST_HARMONIC = 2  # times the expected power
LOW_BINS = 64  # up to 1.4 kHz, where a voice is strongest; they count as much again as all bins together
PITCH_LAGS = slice(RATE // 400, RATE // 73)  # a voice's period, in samples
ENVELOPE_BINS = 8  # to either side; wider than the harmonics lie apart
LIKENESS_HOPS = 2  # to either side
FAINTEST_PLAYED = 1e-3  # of a bin's mean power


class Evidence(NamedTuple):
    """By frame. The first three are powers."""

    echo: Audio  # that the fit finds
    rest: Audio
    due: Audio  # the echo that the time map expects
    surplus: Audio  # the mean natural logarithm by which the rest is over chance
    pitch: Audio  # the depth of the harmonics in that
    likeness: Audio  # the correlation of the rest's harmonics with the far end's


class Witness:
    """Ask it in order."""

    def __init__(self, mic: Track, far: Track, stretches: list[Stretch], echoes: list[Ridge]) -> None:
        hops = int(mic.frames / mic.rate / HOP_S) + 2
        pieces = partial(_pieces, mic, far, list(cut(stretches, echoes, hops)))
        self._cursor = Cursor(Track(pieces, round(1 / HOP_S), hops, len(Evidence._fields)))

    def at(self, times_s: Audio) -> Floats:
        """[sign, frame], for the frames that are centred on these times."""
        places = times_s / HOP_S
        hops = np.arange(int(places[0]), int(places[-1]) + 2)
        signs = self._cursor.read(hops[0], len(hops)).T
        return np.array([np.interp(places, hops, sign) for sign in signs], np.float32)


def _pieces(mic: Track, far: Track, blocks: list[Block]) -> Iterator[Floats]:
    """[hop, sign]. The last piece is filled up from the one before, so that its model has as much to go on."""
    splits, kept = split(mic, far, blocks), deque[Split](maxlen=PIECE_BLOCKS)
    for first in range(0, len(blocks), PIECE_BLOCKS):
        kept.extend(islice(splits, PIECE_BLOCKS))
        gains = np.concatenate([block.gains for block in blocks[first : first + PIECE_BLOCKS]])
        signs = _signs(Split(*map(np.concatenate, zip(*kept, strict=True))))
        new = Evidence(*(sign[-len(gains) :] for sign in signs))
        yield np.array(new._replace(due=gains * new.due), np.float32).T


def _signs(piece: Split) -> Evidence:
    """`due` still lacks the echo's gain."""
    expected = expected_rest(piece)
    ratios = piece.rest / expected
    surplus = np.log(np.maximum(smoothed(ratios, 0, SURPLUS_BINS) / CHANCE, 1))
    levels = _detail(piece.rest + expected.min(axis=0))
    return Evidence(
        echo=piece.echo.mean(axis=1),
        rest=piece.rest.mean(axis=1),
        due=piece.played.mean(axis=1),
        surplus=(surplus.mean(axis=1) + surplus[:, :LOW_BINS].mean(axis=1)) / 2,
        pitch=_pitch(ratios, levels),
        likeness=_likeness(ratios, levels, piece.played),
    )


def _pitch(ratios: Floats, levels: Floats) -> Audio:
    """A cepstral peak that the rest has too: over an echo's harmonics, even a knock's ratios have ripples."""
    details = np.stack([_detail(1 + smoothed(ratios, 1, 0) / FAINTEST_HARMONIC), smoothed(levels, 1, 0)])
    cepstra = np.fft.irfft(np.pad(details, ((0, 0), (0, 0), (BINS.start, 0))), FRAME) * (FRAME / ratios.shape[1])
    depths: Audio = cepstra[..., PITCH_LAGS].min(axis=0).max(axis=1)
    return depths


def _likeness(ratios: Floats, rest: Floats, played: Floats) -> Audio:
    """In the bins with more than was expected. Processing may ruin an echo's phase and level, but not its pitch."""
    played = _detail(played + FAINTEST_PLAYED * played.mean(axis=0) + SILENT)
    weights = np.log(np.maximum(smoothed(ratios, 0, ENVELOPE_BINS), 1))
    both, first, second = (
        moving_sum(np.einsum("hb,hb,hb->h", weights, one, other), LIKENESS_HOPS, LIKENESS_HOPS)
        for one, other in ((rest, played), (rest, rest), (played, played))
    )
    likeness: Audio = both / np.sqrt(first * second + SILENT)
    return likeness


def _detail(power: Audio) -> Audio:
    """The logarithm, less its envelope."""
    levels = np.log(power)
    detail: Audio = levels - smoothed(levels, 0, ENVELOPE_BINS)
    return detail
