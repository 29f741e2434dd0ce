"""ERLE by octave band. Rumble can rule the figure for all bands together, and hide that the echo is gone."""

from collections.abc import Mapping

import numpy as np

from ..samples import Audio
from .figures import EchoBands, erle_db

CENTRES_HZ = 63, 125, 250, 500, 1000, 2000, 4000, 8000  # the outer two take all that lies beyond them
ECHO_SHARE = 0.5  # of the mic's power, in a band that holds echo
EXPLAINED_SHARE = 0.5  # of the far end's frames, with such a band
NOISE_PERCENTILE = 10  # of the frames


def octave_powers(spectra: Audio, band_hz: float) -> Audio:
    """From [frame, band] to [frame, octave]."""
    octaves = np.searchsorted(np.sqrt(2) * np.array(CENTRES_HZ[:-1]), band_hz * np.arange(spectra.shape[1]))
    powers: Audio = spectra @ np.eye(len(CENTRES_HZ), dtype=np.float32)[octaves]
    return powers


def erle_by_octave_db(powers: Mapping[str, Audio], who: Audio) -> dict[int, float]:
    ratios_db = (erle_db(mic, out, who) for mic, out in zip(powers["mic"].T, powers["out"].T, strict=True))
    return {hertz: db for hertz, db in zip(CENTRES_HZ, ratios_db, strict=True) if db is not None}


def echo_bands(powers: Mapping[str, Audio], far_only: Audio, is_echo: Audio) -> EchoBands:
    """A band holds echo in the frames in which a filter explains most of it, which leaves out knocks as well."""
    mic, out, rest = (powers[name] for name in ("mic", "out", "rest"))
    holds_echo = rest < (1 - ECHO_SHARE) * mic
    is_explained = bool(holds_echo[far_only].any(axis=1).sum() > EXPLAINED_SHARE * far_only.sum())
    is_lost = is_echo & ~holds_echo.any(axis=1)
    holds_echo |= is_lost[:, None] | (not is_explained)  # what no filter explains may be anywhere
    noise = np.percentile(np.minimum(mic, rest), NOISE_PERCENTILE, axis=0)
    heard, left, floor = (np.sum(power * holds_echo, axis=1) for power in (mic, out, noise))
    return EchoBands(heard, left, floor, is_explained)
