"""Two excerpts that hold the same sound at the same time: how they are coupled, and which is the copy."""

import numpy as np

from ..samples import Audio, Floats
from .spectra import SILENT, SPEECH_BINS, irfft, powers, rfft, spectra, waveform, whitening

BAND_BINS = 4
BASS_BINS, MIDDLE_BINS = slice(3, 6), slice(16, 64)  # 100 to 170 Hz, and 500 to 2000 Hz
EARLY_LAGS = 8, 32  # samples after the peak: 1 to 4 ms
LATE_HOPS = range(2, 8)  # 30 to 110 ms
OWN_SOUND = 10  # a power this many times what the other track explains
SIGNS = "early reflections", "late tail", "bass", "notches", "own sound"


class Coupling:
    def __init__(self, mic: Floats, far: Floats) -> None:
        heard, played = spectra(mic), spectra(far)
        self._mic_power, self._far_power = powers(heard) + SILENT, powers(played) + SILENT
        self._mic, self._far = heard * whitening(self._mic_power), played * whitening(self._far_power)
        cross = self._mic * self._far.conj()
        mean = cross.mean(axis=0)
        self._coherence = powers(mean)  # by bin
        self._match = (cross * (mean.conj() / np.sqrt(self._coherence + SILENT))).real  # by frame and bin

    def gains(self) -> tuple[Floats, Floats]:
        """By band: the natural logarithm of the mic's power over the far end's, and how far to trust it."""
        return _bands(self._bin_gains()) / np.float32(BAND_BINS), np.square(_bands(self._coherence))

    def presence(self) -> tuple[Floats, Floats]:
        """By frame: how well the two match, and how well they would with a clean copy."""
        mic, far = powers(self._mic[:, SPEECH_BINS]), powers(self._far[:, SPEECH_BINS])
        weights = np.sqrt(self._coherence[SPEECH_BINS])
        own_part = np.einsum("fb,fb->f", mic, far) / len(mic)  # every frame agrees with a mean that it is in
        return self._match[:, SPEECH_BINS] @ weights - own_part, far @ weights

    def signs(self) -> Floats:
        """What a loudspeaker, a room and a mic do to a sound, as in `SIGNS`. Swapping the tracks negates each."""
        gains, coherence = self._bin_gains(), self._coherence
        cross = np.square(irfft(rfft(waveform(self._mic)) * rfft(waveform(self._far)).conj()))
        chance, (first, end) = cross.mean(), EARLY_LAGS
        early = np.log((cross[first:end].mean() + chance) / (cross[-first:-end:-1].mean() + chance))
        late = np.log(_lagging(self._mic, self._far) / _lagging(self._far, self._mic))
        bass = np.tanh((gains[BASS_BINS].mean() - np.median(gains[MIDDLE_BINS])) / 4)
        bass *= np.sqrt(coherence[BASS_BINS].mean())
        # A room has narrow, deep notches, so its inverse has narrow, high peaks.
        ripple = (gains - np.convolve(gains, np.ones(9) / 9, "same"))[SPEECH_BINS]
        weights = np.square(coherence[SPEECH_BINS]) / (np.square(coherence[SPEECH_BINS]).sum() + SILENT)
        notches = np.tanh(ripple**3 @ weights / ((ripple**2 @ weights) ** 1.5 + 0.1))
        mic, far = _bands(self._mic_power), _bands(self._far_power * np.exp(gains))
        own = (_own_share(mic, far) - _own_share(far, mic)) @ weights.reshape(-1, BAND_BINS).sum(axis=1)
        return np.array([early, late, bass, notches, own], np.float32)

    def _bin_gains(self) -> Floats:
        """From the frames in which a bin matches best, since the others may hold another sound."""
        weights = np.square(np.square(np.maximum(self._match, 0))) + SILENT
        gains: Floats = np.einsum("fb,fb->b", weights, np.log(self._mic_power / self._far_power)) / weights.sum(axis=0)
        return gains


def _bands(bins: Floats) -> Floats:
    bands: Floats = bins[..., SPEECH_BINS].reshape(*bins.shape[:-1], -1, BAND_BINS).sum(axis=-1)
    return bands


def _lagging(later: Audio, earlier: Audio) -> float:
    """The coherence of one track with the other's past."""
    means = [(later[hops:] * earlier[:-hops].conj())[:, SPEECH_BINS].mean(axis=0) for hops in LATE_HOPS]
    return float(powers(np.array(means)).mean() + 1e-3)


def _own_share(power: Floats, explained: Floats) -> Floats:
    share: Floats = np.mean((power > OWN_SOUND * explained) & (power > 0.1 * power.mean(axis=0)), axis=0)
    return share
