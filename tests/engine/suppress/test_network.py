"""The network against a plain NumPy statement of its maths, and against PyTorch's."""

import numpy as np
import pytest
from helpers import compiled, make_call
from numpy.testing import assert_allclose

from echocancel import EchoCanceller
from echocancel.compiled.records import new_records
from echocancel.engine.suppress import network, weights
from echocancel.engine.suppress.weights import Shape

SHIPPED = pytest.mark.parametrize("file", [weights.SUPPRESSOR_FILE, weights.DENOISER_FILE], ids=lambda file: file.stem)


@pytest.fixture(scope="module")
def call_inputs():
    """The network's inputs as [step, input], from far-end single talk into double talk.

    Random inputs will not do, as the trained network finds no voice in them.
    """
    call, steps = make_call(seconds=4, talk=((1, 4),), noise_db=-25), []
    canceller, step = EchoCanceller(call.rate), call.rate // 100
    for start in range(0, len(call.mic), step):
        canceller.process(call.mic[start : start + step], call.far[start : start + step])
        steps.append(canceller.state.suppressor.common[0].features.inputs.flatten())
    return np.array(steps)


def compiled_outputs(weights_file, steps):
    loaded, state, outputs = weights.load_weights(weights_file), new_records(network.Network), []
    for inputs in steps:
        compiled(network.infer)(loaded[0], state[0], inputs.reshape(-1, 16))
        outputs.append(state[0].outputs.reshape(network.HEADS, -1).copy())
    return np.array(outputs)


def assert_same_outputs(outputs, wanted, atol):
    """Both are [step, head, band]. Every head must vary by far more than the tolerance, clear of 0 and 1."""
    for head in range(network.HEADS):
        unclipped = wanted[:, head][(wanted[:, head] > 0.05) & (wanted[:, head] < 0.95)]
        assert unclipped.size > 0.1 * wanted[:, head].size, head
        assert unclipped.std() > 5 * atol, head
        assert_allclose(outputs[:, head], wanted[:, head], atol=atol, err_msg=f"head {head}")


def numpy_outputs(saved, steps):
    """Eqs. (1) to (8) of network.py, in float64."""

    def dense(name, x):
        return saved[f"{name}_scale"] * (saved[name] @ x.clip(-15, 15)) + saved[f"{name}_bias"]

    def on_bands(name, *parts, block=...):
        return saved[name][block] @ np.vstack(parts) + saved[f"{name}_bias"][block]

    def logistic(x):
        return 1 / (1 + np.exp(-x))

    hidden = cell = np.zeros(saved["decoder"].shape[1])
    means = np.zeros((*saved["rates"].shape, 96))
    for inputs in steps.astype(float):
        summary = np.r_[inputs[:96], inputs[:-16].reshape(-1, 4).mean(axis=1), inputs[-16:]]
        i, f, g, o = np.split(dense("lstm", np.r_[dense("encoder", summary).clip(0), hidden]), 4)
        cell = (logistic(f) * cell + logistic(i) * np.tanh(g)).clip(-30, 30)
        hidden = logistic(o) * np.tanh(cell)
        context = dense("decoder", hidden).reshape(-1, 96)
        u = on_bands("local", inputs[:-16].reshape(-1, 96), context).clip(0)
        for k, rates in enumerate(saved["rates"]):
            padded = np.pad(u, ((0, 0), (2**k, 2**k)))
            y = on_bands("across", padded[:, :96], u, padded[:, -96:], block=k).clip(0)
            means[k] += rates[:, None] * (y - means[k])
            u = (u + on_bands("merge", y, means[k], block=k)).clip(0)
        yield (1.04 * logistic(context[:3] + on_bands("head", u)) - 0.02).clip(0, 1)


def random_model(torch, shape):
    from training.model import Network

    torch.manual_seed(0)
    model = Network(shape).requires_grad_(False)
    model.decoder.weight *= 5  # as initialised, the LSTM would hardly show in the outputs
    for name, value in model.named_parameters():
        value += 0.1 * torch.randn_like(value) * ("bias" in name)
    return model


def model_outputs(torch, model, steps):
    """In two pieces, so that the state that is carried between them counts."""
    state, outputs = model.first_state(1), []
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        for piece in torch.from_numpy(steps)[:, None].chunk(2):
            output, state = model(piece, state)
            outputs.append(output[:, 0].numpy().clip(0, 1))
    return np.concatenate(outputs)


@SHIPPED
def test_the_compiled_network_is_the_saved_one(call_inputs, file):
    with np.load(file, allow_pickle=False) as saved:
        wanted = np.array(list(numpy_outputs(dict(saved), call_inputs)))
    assert_same_outputs(compiled_outputs(file, call_inputs), wanted, atol=0.005)
    assert file.stat().st_size < 2e6


@pytest.mark.parametrize(
    "shape", [weights.SIZE_STEPS._replace(blocks=0), Shape(128, 160, 8, 12, 2), weights.LARGEST], ids=str
)
def test_a_pytorch_model_of_any_shape_gives_the_same_outputs_when_compiled(call_inputs, tmp_path, shape):
    torch = pytest.importorskip("torch")
    from training.model import export

    model = random_model(torch, shape)
    export(model, tmp_path / "weights.npz")
    assert weights.shape_of(tmp_path / "weights.npz") == shape
    outputs = compiled_outputs(tmp_path / "weights.npz", call_inputs)
    assert_same_outputs(outputs, model_outputs(torch, model, call_inputs), atol=0.01)


@pytest.mark.parametrize("field", Shape._fields)
def test_a_shape_that_does_not_fit_is_refused_by_name(field):
    largest, step = getattr(weights.LARGEST, field), getattr(weights.SIZE_STEPS, field)
    for size in -step, largest + step, largest - 0.5 * step:
        with pytest.raises(ValueError, match=f"{field}; it must have a multiple of {step}, up to {largest}"):
            weights.check_shape(weights.LARGEST._replace(**{field: size}))


@SHIPPED
def test_restore_is_the_reverse_of_export(tmp_path, file):
    pytest.importorskip("torch")
    from training.model import export, restore

    export(restore(file), tmp_path / "weights.npz")
    with np.load(file) as shipped, np.load(tmp_path / "weights.npz") as again:
        assert sorted(again) == sorted(shipped)
        for name in shipped:
            assert_allclose(again[name], shipped[name], rtol=1e-5, err_msg=name)


def test_mixing_in_earlier_weights_gives_their_weighted_mean():
    torch = pytest.importorskip("torch")
    from training.model import Network, mix_in

    model, earlier = random_model(torch, weights.SIZE_STEPS), Network(weights.SIZE_STEPS)
    wanted = {name: 0.75 * value + 0.25 * earlier.state_dict()[name] for name, value in model.state_dict().items()}
    mix_in(model, earlier, 0.25)
    torch.testing.assert_close(model.state_dict(), wanted)
