"""What the network is trained to make small. Values are [step, call, ..., band], as examples.py records them."""

from typing import NamedTuple

import torch
from torch import Tensor

from echocancel.engine.suppress.network import BLEND, DENOISE_GAIN, ECHO_GAIN

from .examples import BINS_TO_BANDS, TARGET_UNIT, THIRD_OCTAVES

NO_ECHO_SHARE = 0.003  # of a step's compressed energy; with less echo than this, the step counts as having none
NO_VOICE_MAGNITUDE = 0.05  # compressed and normalised; with no band of the voice over this, nobody talks
# Extended STOI (Jensen and Taal, 2016) compares windows of 384 ms, without the frames 40 dB under the loudest.
WINDOW_STEPS, STRIDE_STEPS, SILENT_POWER = 38, 10, 1e-4
MIN_TALK_SHARE = 0.4  # of a window, for it to count
FLOOR_SHARE = 1e-5  # of the error's power, added to the output's, so that a muted window has a finite gradient

VALUES_IN_BAND = torch.from_numpy(2 * BINS_TO_BANDS.sum(axis=0))  # two hops of each bin
BANDS_TO_THIRDS = torch.from_numpy(THIRD_OCTAVES)


class LossWeights(NamedTuple):
    """That of the squared error in the gain against echo is 1."""

    lost_voice: float = 2  # extra, on voice that is removed where the filter leaves only faint echo
    needless_cut: float = 6  # the same where there is no echo at all
    leftover_echo: float = 1.5  # extra, on echo that is left where the filter cannot model the device
    leak: float = 0.15  # of the worst of what is left while nobody talks; more costs voice
    networked_leak: float = 1.2  # the same for echo that has been through a network, whose bursts can be foreseen
    denoise: float = 0.25  # of that head's squared error
    blend: float = 0.3
    intelligibility: float = 0.3  # after the gain against echo
    denoised_intelligibility: float = 0.1


DENOISER_WEIGHTS = LossWeights(leftover_echo=1, networked_leak=1, denoise=1, denoised_intelligibility=0.8)


def loss_terms(outputs: Tensor, batch: dict[str, Tensor], weights: LossWeights) -> Tensor:
    """The loss is their sum. Each second counts by its root-mean-square error, so that faint faults still matter.

    While nobody talks, ears and ERLE both go by the worst leak, so that has a term of its own, to the fourth power.
    """
    magnitude, difference_magnitude = batch["magnitude"].float().unbind(dim=2)
    targets = batch["target"] * TARGET_UNIT
    output, target = outputs[:, :, :BLEND], targets[:, :, :BLEND]  # of the two gains
    error = magnitude[:, :, None] * (output - target) * ((output < 1) | (target < 1))
    weight = error_weights(error, magnitude, target, batch["is_linear"], weights)
    gain_loss = ((error.square() * weight).mean(dim=(0, 3)) + 1e-5).sqrt()  # [call, head]
    has_no_voice = (magnitude * target[:, :, DENOISE_GAIN]).amax(dim=2, keepdim=True) < NO_VOICE_MAGNITUDE
    leak = ((error.relu().square().square() * has_no_voice[..., None]).mean(dim=(0, 3)) + 1e-8) ** 0.25
    gain_loss = gain_loss + torch.where(batch["is_networked"], weights.networked_leak, weights.leak)[:, None] * leak
    blend_error = difference_magnitude * (outputs[:, :, BLEND] - targets[:, :, BLEND])
    unclear = 1 - intelligibility(output, magnitude, batch["voice"].float())
    return torch.stack([
        gain_loss[:, ECHO_GAIN].mean(),
        weights.denoise * gain_loss[:, DENOISE_GAIN].mean(),
        weights.blend * (blend_error.square().mean(dim=(0, 2)) + 1e-5).sqrt().mean(),
        weights.intelligibility * unclear[ECHO_GAIN],
        weights.denoised_intelligibility * unclear[DENOISE_GAIN],
    ])  # fmt: skip


def error_weights(error: Tensor, magnitude: Tensor, target: Tensor, is_linear: Tensor, weights: LossWeights) -> Tensor:
    """Lost voice counts extra where the filter can remove the echo, and leftover echo where it cannot."""
    voice_lost = (error < 0) * target[:, :, DENOISE_GAIN, None]
    echo_left = (error > 0) * (1 - target[:, :, ECHO_GAIN, None])
    echo_energy = (magnitude * (1 - target[:, :, ECHO_GAIN])).square().sum(dim=2)
    has_no_echo = echo_energy < NO_ECHO_SHARE * magnitude.square().sum(dim=2)
    extra = torch.where(is_linear[:, None, None], weights.lost_voice * voice_lost, weights.leftover_echo * echo_left)
    return 1 + torch.where(has_no_echo[..., None, None], weights.needless_cut * voice_lost, extra)


def intelligibility(gain_roots: Tensor, magnitude: Tensor, voice: Tensor) -> Tensor:
    """For each gain, extended STOI: the correlation of the output's third-octave envelopes with the voice's."""
    error_power = (magnitude**3).square() / VALUES_IN_BAND.to(magnitude.device).square()
    powers = error_power[:, :, None] * ((gain_roots.clamp(0, 1) ** 3).square() + FLOOR_SHARE)
    envelopes = (powers @ BANDS_TO_THIRDS.to(powers.device) + 1e-20).sqrt()
    talks = (voice.square().sum(dim=2) > SILENT_POWER).float()[:, :, None, None].unfold(0, WINDOW_STEPS, STRIDE_STEPS)

    def normalised(values: Tensor) -> Tensor:
        """As [window, call, head, third octave, step]: over time, and then over frequency."""
        windows = values.unfold(0, WINDOW_STEPS, STRIDE_STEPS)
        windows = windows / (windows.detach().amax(dim=(3, 4), keepdim=True) + 1e-10)
        rows = talks * (windows - (talks * windows).sum(dim=4, keepdim=True) / talks.sum(dim=4, keepdim=True).clamp(1))
        rows = rows * (rows.square().sum(dim=4, keepdim=True) + 1e-6).rsqrt()
        columns = rows - rows.mean(dim=3, keepdim=True)
        return columns * (columns.square().sum(dim=3, keepdim=True) + 1e-4).rsqrt()

    counts = talks * (talks.mean(dim=4, keepdim=True) > MIN_TALK_SHARE)
    correlations = counts * normalised(envelopes) * normalised(voice[:, :, None])
    return correlations.sum(dim=(0, 1, 3, 4)) / counts.sum().clamp(1)
