"""The examples that the suppressor learns from, and its loss."""

import numpy as np
import pytest
from helpers import make_call

from echocancel import EchoCanceller
from echocancel.engine.suppress.network import DENOISE_GAIN, ECHO_GAIN
from training.examples import TARGET_UNIT, THIRD_OCTAVES, segments_of

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def batch():
    """A voice in loud noise, on a loudspeaker that distorts."""
    call = make_call(seconds=5, talk=((1, 5),), noise_db=-5, distortion=2)
    segments = segments_of(call, EchoCanceller(call.rate, latency_ms=20))
    fields = {name: torch.from_numpy(segments[name].copy()) for name in segments.dtype.names}
    return {name: field.movedim(0, min(field.ndim - 1, 1)) for name, field in fields.items()}


def test_each_third_octave_has_bands_of_its_own():
    assert THIRD_OCTAVES.sum(axis=0).min() == THIRD_OCTAVES.sum(axis=1).max() == 1
    assert np.flatnonzero(THIRD_OCTAVES[:, 8]).tolist() == [17, 18, 19, 20, 21]  # 952 Hz: from 849 to 1069


def test_the_best_gains_are_the_most_intelligible(batch):
    from training.loss import intelligibility

    magnitude, voice, best = batch["magnitude"][:, :, 0].float(), batch["voice"].float(), batch["target"] * TARGET_UNIT
    untouched, cleaned = (intelligibility(gains[:, :, :2], magnitude, voice) for gains in (0 * best + 1, best))
    assert 0.2 < untouched[ECHO_GAIN] < 0.8
    assert cleaned[DENOISE_GAIN] > 0.9
    assert intelligibility(0 * best[:, :, :2] + 0.5, magnitude, voice) == pytest.approx(untouched, abs=1e-3)


def test_the_loss_is_least_near_the_best_outputs_and_has_a_gradient_even_when_all_is_muted(batch):
    from training.loss import LossWeights, loss_terms

    best = batch["target"] * TARGET_UNIT
    least = loss_terms(best, batch, LossWeights()).sum()
    for value in 0.0, 0.5, 1.0:
        outputs = torch.full_like(best, value, requires_grad=True)
        loss = loss_terms(outputs, batch, LossWeights()).sum()
        loss.backward()
        assert loss > 1.5 * least
        assert 0 < outputs.grad.abs().max() < 1
