"""The per-sample filters, standalone and in the pipeline."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import erle_db, make_call, ratio_db, stream, voice_db
from hypothesis import given
from hypothesis import strategies as st

from echocancel import EchoCancelError, EchoCanceller, cancel, filters
from echocancel.cli import run
from echocancel.filters.names import NAMES, sample_filter
from echocancel.papers import rls_tot, tensor_lms

LINE = make_call(path="g168-d2", delay_ms=2, seconds=2)
STANDALONE = [
    filters.Rls(96),
    filters.RlsTot(),
    filters.RlsTot(memory=3, variable="regularisation"),
    filters.RlsNkp(variable="forgetting"),
    filters.Apa(96),
    filters.Nlms(96),
    filters.DrFrls(96),
    filters.EchoTlms(96),
    filters.TensorLms(96, taps_step=0.5, table_step=0.001),
]


@pytest.mark.parametrize("filter", STANDALONE, ids=lambda filter: type(filter).__name__)
@given(cut=st.integers(0, 16000))
def test_state_is_kept_between_calls_until_reset(filter, cut):
    filter.reset()
    parts = [filter.process(LINE.mic[part], LINE.far[part]) for part in (slice(cut), slice(cut, None))]
    np.testing.assert_array_equal(np.concatenate(parts), replace(filter).process(LINE.mic, LINE.far))
    assert erle_db(LINE, np.concatenate(parts), 1) > 15


@pytest.mark.parametrize("filter", STANDALONE, ids=lambda filter: type(filter).__name__)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))], ids=["deepcopy", "pickle"])
def test_a_copy_goes_on_to_the_bit_and_shares_nothing(filter, clone):
    whole = clone(replace(filter)).process(LINE.mic, LINE.far)
    original = replace(filter)
    original.process(LINE.mic[:5000], LINE.far[:5000])
    twin = clone(original)
    for one in twin, original:  # with shared state, the second would start where the first ended
        np.testing.assert_array_equal(one.process(LINE.mic[5000:], LINE.far[5000:]), whole[5000:])
    twin.reset()
    np.testing.assert_array_equal(twin.process(LINE.mic, LINE.far), whole)


@pytest.mark.parametrize("model", [2, 3])
@pytest.mark.parametrize("far_dbfs", [-80, -15])
def test_rls_tot_beats_rls_on_line_echo_at_any_level(model, far_dbfs):
    path = rls_tot.line_path(model)
    scene = rls_tot.changing(replace(rls_tot.LINE, far_dbfs=far_dbfs), path, -path)
    pair = {"tot": filters.RlsTot((16, 16, 2), rank=3, memory=45), "rls": filters.Rls(512, memory=5)}
    tot, rls = rls_tot.misalignments_db(pair, scene, 1).values()
    assert rls_tot.settled(tot) < rls_tot.settled(rls) - 5
    assert tot[23] < rls[23] - 5


@pytest.mark.parametrize(("variable", "memory"), [("forgetting", 200), ("regularisation", 3)])
def test_the_variable_versions_beat_a_fixed_memory_of_equal_accuracy(variable, memory):
    path = rls_tot.line_path(2)
    scene = replace(rls_tot.LINE, path=path, seconds=16)
    pair = {"ours": filters.RlsTot(memory=memory, variable=variable), "fixed": filters.RlsTot(memory=130)}
    ours, fixed = rls_tot.misalignments_db(pair, rls_tot.changing(scene, path, np.roll(path, 12))).values()
    assert rls_tot.settled(ours) < rls_tot.settled(fixed) + 1
    assert ours[67] < fixed[67] - 4
    ours, fixed = rls_tot.misalignments_db(pair, replace(scene, talk=((8, 12),))).values()
    assert ours[64:96].mean() < fixed[64:96].mean() - 5


@pytest.mark.parametrize("filter", STANDALONE, ids=lambda filter: type(filter).__name__)
def test_faint_noise_before_the_far_end_begins_teaches_nothing(filter):
    random = np.random.default_rng(0)
    far = random.standard_normal(8000) * np.repeat([1e-5, 0.1], 4000)
    mic = 0.5 * far + 0.005 * random.standard_normal(8000)
    assert abs(replace(filter).process(mic, far)[4100:]).max() < 2 * abs(mic).max()


def test_tensor_lms_learns_experiment_1():
    curve = tensor_lms.learning_curve_db(filters.TensorLms(7, rank=1, order=1, bins=32, limit=2.2), 1, 0, 5)
    clean_db = 10 * np.log10(tensor_lms.signals(1, 0)[1][:20000].var())
    assert curve[40:50].mean() < clean_db - 18


@pytest.mark.parametrize("filter", [filters.RlsTot(), filters.EchoTlms(512)], ids=["tot", "tlms"])
def test_silence_faint_noise_and_a_tone_wind_nothing_up(filter):
    call, random = make_call(path="g168-d2", delay_ms=0, seconds=20), np.random.default_rng(0)
    trouble = [np.zeros(160000), 1e-4 * random.standard_normal(160000), 0.1 * np.sin(0.7885 * np.arange(160000))]
    far = np.concatenate([call.far, *trouble, call.far])
    mic = np.convolve(far, call.path)[: len(far)] + 1e-4 * random.standard_normal(len(far))
    out = filter.process(mic, far)
    assert ratio_db(mic, out, 8000, 81) > ratio_db(mic, out, 8000, 10, 20) - 3
    assert abs(out[160000:]).max() < abs(mic).max()


@pytest.mark.parametrize("model", [2, 3, 4])
def test_rls_tot_is_a_line_echo_canceller_with_no_latency(model):
    call = make_call(path=f"g168-d{model}", seconds=12)
    canceller = EchoCanceller(8000, filter="rls-tot", suppress=False)
    assert canceller.latency == 0
    assert erle_db(call, canceller.process(call.mic, call.far), 5) > 33


def test_rls_tot_converges_wherever_in_a_word_it_starts():
    call, depths_db = make_call(path="g168-d4", seconds=12), []
    for skipped_s in 0.02, 0.1, 0.26, 0.3, 1.5:
        mic, far = (x[round(8000 * skipped_s) :] for x in (call.mic, call.far))
        depths_db.append(ratio_db(mic, stream(mic, far, 8000, filter="rls-tot", suppress=False), 8000, 5))
    assert min(depths_db) > 33
    assert np.mean(depths_db) > 38


def test_the_shortest_factor_forgets_nothing_while_nothing_is_cancelled():
    mic, far = np.random.default_rng(0).normal(0, 0.1, (2, 8000))
    settling, plain = (filters.RlsTot(variable="forgetting", settles=settles) for settles in (True, False))
    np.testing.assert_array_equal(settling.process(mic, far), plain.process(mic, far))


def test_rls_tot_keeps_its_path_through_a_long_tone():
    call = make_call(path="g168-d2", seconds=75)
    far, tone = call.far.copy(), slice(30 * 8000, 70 * 8000)
    far[tone] = 0.07 * np.sin(2 * np.pi * 1004 / 8000 * np.arange(len(far)))[tone]
    mic = np.convolve(far, np.pad(call.path, (100, 0)))[: len(far)] + call.noise
    assert ratio_db(mic, stream(mic, far, 8000, filter="rls-tot", suppress=False), 8000, 70) > 35


@pytest.mark.parametrize("name", NAMES[1:])
def test_every_named_filter_cancels_and_survives_double_talk(name):
    call = make_call(path="g168-d2", seconds=12, talk=((6, 9),), delay_ms=300)
    out = stream(call.mic, call.far, 8000, filter=name, suppress=False)
    assert erle_db(call, out, 3, 6) > 15
    assert voice_db(call, out, 6, 9) > 10
    assert erle_db(call, out, 9.1) > 15


@pytest.mark.parametrize("name", ["rls-tot", "tlms"])
@pytest.mark.parametrize("rate", [11025, 16000, 44100, 96000])
def test_the_papers_filters_follow_drift_and_jumps_at_any_rate(name, rate):
    call = make_call(path="laptop", rate=rate, drift_ppm=-150, jumps=((4, 77),), far="css")
    canceller = EchoCanceller(rate, filter=name)
    assert erle_db(call, stream(call.mic, call.far, rate, canceller), 5) > 25
    assert canceller.stats.drift_ppm == pytest.approx(-150, abs=30)
    assert canceller.latency <= rate * (0.02 if rate <= 16000 else 0.025)


@pytest.mark.parametrize(("rate", "suppress"), [(8000, False), (44100, True)])
def test_block_sizes_do_not_matter_in_the_pipeline(rate, suppress):
    call = make_call(rate=rate, seconds=3, drift_ppm=300, jumps=((2, -20),))
    whole, cut = (EchoCanceller(rate, filter="tlms", suppress=suppress) for _ in range(2))
    blocks = [cut.process(call.mic[at : at + 137], call.far[at : at + 137]) for at in range(0, len(call.mic), 137)]
    np.testing.assert_array_equal(np.concatenate(blocks), whole.process(call.mic, call.far))


def test_settings_come_as_text_or_as_a_filter():
    chosen = sample_filter("rls-tot:shape=8x8x2,rank=2,memory=9.5,variable=none", 8000)
    assert (chosen.shape, chosen.rank, chosen.memory, chosen.variable) == ((8, 8, 2), 2, 9.5, None)
    by_object = cancel(LINE.mic, LINE.far, 8000, filter=filters.EchoTlms(256), suppress=False)
    np.testing.assert_array_equal(by_object, cancel(LINE.mic, LINE.far, 8000, filter="tlms:taps=256", suppress=False))
    assert erle_db(LINE, by_object) > 15


def test_simulate_compares_filters(tmp_path, capsys):
    chosen = ["--filter", "rls-tot", "--filter", "tlms:taps=512"]
    assert run(["simulate", str(tmp_path), "--path", "g168-d5", "--seconds", "4", *chosen]) == 0
    assert capsys.readouterr().out.split()[:2] == ["rls-tot", "tlms:taps=512"]
    assert {file.name for file in tmp_path.iterdir()} == {"rls-tot", "tlms_taps=512", "comparison.png"}


def test_reproduce_writes_plots_and_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(rls_tot, "EXPERIMENTS", rls_tot.EXPERIMENTS[:1])
    monkeypatch.setattr(tensor_lms, "EXPERIMENTS", tensor_lms.EXPERIMENTS[-1:])
    assert run(["reproduce", str(tmp_path)]) == 0
    assert (tmp_path / "rls-tot-figure-1.png").read_bytes().startswith(b"\x89PNG")
    assert "| Experiment 1 | 700 (700); 99 | 44 (45); 36 | 224 (224); 181 |" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: filters.Rls(10**9), "over 2 GB"),
        (lambda: filters.RlsTot((999, 999, 9), 500), "over 2 GB"),
        (lambda: filters.TensorLms(10**9), "over 2 GB"),
        (lambda: filters.Nlms(10**9), "over 2 GB"),
        (lambda: filters.Rls(0), "taps is 0"),
        (lambda: filters.Rls(8, memory=np.nan), "memory is nan"),
        (lambda: filters.RlsTot(rank=17), "rank is 17"),
        (lambda: filters.RlsTot((16, 16)), "shape"),
        (lambda: filters.Apa(step=2), "step is 2"),
        (lambda: filters.TensorLms(limit=0), "limit is 0"),
        (lambda: filters.Nlms().process(np.zeros(3), np.zeros((3, 2))), "far has shape"),
        (lambda: EchoCanceller(8000, filter="rls-tot:rnak=3"), "no setting 'rnak'"),
        (lambda: EchoCanceller(8000, filter="tlms:taps=many"), "taps is 'many'"),
        (lambda: EchoCanceller(8000, filter="tlms:taps=4x4"), "taps is"),
    ],
)
def test_impossible_settings_are_refused_by_name(make, cause):
    with pytest.raises(EchoCancelError, match=cause):
        make()
