"""Which recordings `batch` finds, and where their outputs go."""

import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echocancel import EchoCancelError
from echocancel.batch.jobs import Choices, plan_run
from echocancel.batch.pairing import pair_up

EVERYTHING, SPLIT = Choices(), Choices((1,), (2,))


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def make(names):
    for name in names:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).touch()


def summary(source, choices=EVERYTHING, output="out"):
    """The sound jobs, the others' faults, and the unused files."""
    jobs, unused = plan_run(Path(source), Path(output), choices)
    sound = [tuple(map(os.path.relpath, job[1:4], ("in", "in", output))) for job in jobs if not job.fault]
    return sound, [job.fault for job in jobs if job.fault], [file.name for file in unused]


def in_folder(*names, **more):
    make(names)
    return summary("in", **more)


def in_list(text, **more):
    Path("in/list.csv").write_text(text, encoding="utf-8", newline="")
    return summary("in/list.csv", **more)


@pytest.mark.parametrize(
    ("mic", "far", "name"),
    [
        ("ep1-mic.wav", "ep1-far.wav", "ep1"),
        ("Ep 2 mic.wav", "ep 2 Speaker.m4a", "Ep 2"),
        ("a.b.Microphone.MP4", "A_B - system audio.mkv", "a.b"),
        ("mic_01.wav", "ref_01.wav", "01"),
        ("Mic - Jo Bloggs.mov", "System - Jo Bloggs.aac", "Jo Bloggs"),
        ("mic1.wav", "far1.wav", "1"),
        ("call_mic_2026-01-05.wav", "call_loopback_2026-01-05.webm", "call_2026-01-05"),
        ("ep (1) (mic).wav", "ep (1) [far].wav", "ep (1)"),
        ("x_near_end.wav", "x_farend.mp3", "x"),
        ("near-end x.wav", "far-end x.wav", "x"),
        ("speaker_1_mic.wav", "speaker_1_ref.wav", "speaker_1"),
        ("caf\xe9 mic.wav", "cafe\u0301 far.wav", "caf\xe9"),
        ("x_farend_singletalk_mic.wav", "x_farend_singletalk_lpb.wav", "x_farend_singletalk"),
        ("a__mic.wav", "a__far.wav", "a_"),
        ("near.wav", "speaker.wav", "in"),
    ],
)
def test_names_pair_as_people_write_them(mic, far, name):
    assert in_folder(mic, far) == ([(mic, far, f"{name}_out.wav")], [], [])


@pytest.mark.parametrize(
    ("names", "faults", "unused"),
    [
        (["ceramic.wav", "cerafar.wav", "microsoft.wav", "notes_mic.txt"], [], 3),
        (["cera_far.wav", "ceramic.wav"], ["cera_far.wav has no mic"], 1),
        (["1_12 mic.wav", "11_2 far.wav"], ["has no mic", "has no far end"], 0),
        (["x_nearend_talk_mic.wav", "x_farend_talk_mic.wav"], ["has no far end"] * 2, 0),
        (["nearend_talk_mic.wav", "farend_talk_mic.wav"], ["has no far end"] * 2, 0),
        (["a/x mic.wav", "b/x far.wav"], ["has no far end", "has no mic"], 0),
        (["a-mic.wav", "a-far.wav", "a-ref.wav"], ["more than one far end: a-far.wav, a-ref.wav"], 0),
        (["a_mic.wav", "a_far.wav", "a_lpb.wav"], ["more than one far end: a_far.wav, a_lpb.wav"], 0),
        (["a-mic.wav", "a-near.wav", "a-far.wav"], ["more than one mic: a-mic.wav, a-near.wav"], 0),
    ],
)
def test_nothing_is_paired_on_a_guess(names, faults, unused):
    sound, found, left = in_folder(*names)
    assert (sound, len(left)) == ([], unused)
    assert all(wanted in fault for wanted, fault in zip(faults, found, strict=True))


def test_strict_names_keep_their_partner_and_their_output_whatever_lies_beside_them():
    others = "a_mic.m4a", "b-mic.wav", "b-far.wav", "near.wav", "ref.wav"
    sound, (fault,), unused = in_folder("a_mic.wav", "a_far.wav", "b_mic.wav", "b_lpb.wav", *others)
    assert sound == [
        ("a_mic.wav", "a_far.wav", "a_out.wav"),
        ("b_mic.wav", "b_lpb.wav", "b_out.wav"),
        ("near.wav", "ref.wav", "in_out.wav"),
    ]
    assert "b-mic.wav (with b-far.wav) and another recording would both be written" in fault
    assert unused == ["a_mic.m4a"]


@pytest.mark.parametrize("choices", [EVERYTHING, SPLIT])
def test_a_session_is_one_recording(choices):
    parts = [f"{part}.wav" for part in ("mic", "far", "out", "near", "echo", "noise", "path")]
    sound, *rest = in_folder("session.json", *parts, "x/a_mic.wav", "x/a_far.wav", choices=choices)
    assert sound == [("mic.wav", "far.wav", "in_out.wav"), ("x/a_mic.wav", "x/a_far.wav", "in/x/a_out.wav")]
    assert rest == [[], []]


@pytest.mark.parametrize(
    ("choices", "holds_both"),
    [
        (SPLIT, True),
        (Choices((1,), (1,), 1, 2), True),
        (Choices(mic_track=2, far_track=1), True),
        (Choices((1,), (1, 2)), False),
        (Choices(mic_track=1, far_track=1), False),
        (Choices((1,), far_track=2), False),
    ],
)
def test_an_unpaired_file_holds_both_if_the_options_pick_two_parts_of_it(choices, holds_both):
    sound, _, unused = in_folder("a-mic.wav", "a-far.wav", "call.mkv", choices=choices)
    assert sound == [("a-mic.wav", "a-far.wav", "a_out.wav")] + [("call.mkv", "call.mkv", "call_out.wav")] * holds_both
    assert unused == ["call.mkv"] * (not holds_both)


def test_a_file_that_is_only_named_like_an_output_is_an_input():
    sound, (fault,), _ = in_folder("time.wav", "time_out.wav", choices=SPLIT, output="in")
    assert sound == [("time_out.wav", "time_out.wav", "time_out_out.wav")]
    assert "time_out.wav: it is one of the inputs" in fault


@st.composite
def spellings(draw, title, roles, is_role_first):
    role = draw(st.sampled_from(roles)).split()
    words = [*role, *title] if is_role_first else [*title, *role]
    case = draw(st.sampled_from([str.lower, str.upper, str.title]))
    return Path(case(draw(st.sampled_from("_-. ")).join(words) + draw(st.sampled_from([".wav", ".m4a", ".mkv"]))))


@settings(max_examples=100)
@given(st.data(), st.sets(st.lists(st.sampled_from(["ep", "ceramic", "é", "1", "12"]), max_size=3).map(tuple)))
def test_each_mic_finds_its_own_far_end_in_any_spelling_and_order(data, titles):
    mics, fars = ["mic", "microphone", "near", "near end"], ["far", "farend", "lpb", "speaker", "system", "ref"]
    pairs = set()
    for title in sorted(titles):
        is_role_first = data.draw(st.booleans())
        pairs.add(tuple(data.draw(spellings(title, roles, is_role_first)) for roles in (mics, fars)))
    strays = [Path(" ".join([*title, "dynamic.wav"])) for title in sorted(titles)]
    recordings, unused = pair_up(data.draw(st.permutations(sorted(sum(pairs, ())) + strays)))
    assert sorted(tuple(recording.files) for recording in recordings) == sorted(pairs)
    assert not any(recording.fault for recording in recordings)
    assert sorted(unused) == sorted(strays)


def test_a_list_names_files_from_its_own_folder():
    rows = (
        'Note, Mic, Far\r\n,../x/a-mic.wav,f.wav\r\n,,\r\n,"../y/1,2/mic.wav",f\r\n,../x/b_mic.wav,f\r\n,../x/B.wav,f'
    )
    sound, faults, _ = in_list(rows)
    assert sound == [("../x/a-mic.wav", "f.wav", "x/a-mic_out.wav"), ("../y/1,2/mic.wav", "f", "y/1,2_out.wav")]
    assert ["both be written" in fault for fault in faults] == [True, True]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffmic;far\r\n007,1.wav;1e3.wav\r\n",
        "sep=;\nmic;far\n007,1.wav;1e3.wav",
        "Mic, far and all\t\t\n\t\t\n\tFar end\tMicrophone\n\t1e3.wav\t007,1.wav\n",
        ' MIC , far \r \r "007,1.wav" ,\xa01e3.wav \rMIC,far\r,\r',
        'speaker,mic,far,"long\nnote"\nJo,"007,1.wav",1e3.wav,"a;\nb"',
    ],
)
def test_a_list_may_be_as_a_spreadsheet_saves_it(text):
    assert in_list(text) == ([("007,1.wav", "1e3.wav", "007,1_out.wav")], [], [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\n\nmic;far\na;b\n;c", "line 5 .* has no mic"),
        ("mic\na.wav", "the columns mic and far"),
        ("mic,far,Far\na,b,c", "more than one column named far"),
        ('mic,far,note\na,b,"oh\nc,d,\n', "line 2 .* quote that is never closed"),
        ("mic,far\na\0,b", "CSV UTF-8"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(EchoCancelError, match=cause):
        in_list(text)


def test_a_row_needs_no_far_end_if_one_file_holds_both():
    assert in_list("mic\na, b.wav", choices=SPLIT)[0] == [("a, b.wav", "a, b.wav", "a, b_out.wav")]
    assert in_list("mic,far\na,\nb,c", choices=SPLIT)[0] == [("a", "a", "a_out.wav"), ("b", "c", "b_out.wav")]


@pytest.mark.parametrize(
    ("cell", "out"), [("", "a_out.wav"), ("b", "b.wav"), ("Ep 1.2", "Ep 1.2.wav"), ("new/b.FLAC", "new/b.FLAC")]
)
def test_the_out_column_names_the_output(cell, out):
    assert in_list(f"mic,far,out\na.wav,f.wav,{cell}")[0] == [("a.wav", "f.wav", out)]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("a", "one of the inputs"),
        ("G.wav", "one of the inputs"),
        ("here/b.wav", "one of the inputs"),
        ("behind_a_link.wav", "one of the inputs"),
        ("../elsewhere.wav", "not inside the output folder"),
        ("new/", "is a folder"),
    ],
)
def test_an_output_never_lands_on_the_input_of_any_row_or_outside_its_folder(cell, cause):
    make(["a.wav", "behind_a_link.wav"])
    Path("in/f.wav").symlink_to("behind_a_link.wav")
    Path("in/here").symlink_to(".")
    sound, (fault,), _ = in_list(f"mic,far,out\na.wav,f.wav,{cell}\nb.wav,g.wav,", output="in")
    assert sound == [("b.wav", "g.wav", "b_out.wav")]
    assert cause in fault


def test_two_rows_never_write_one_file():
    sound, faults, _ = in_list("mic,far,out\na,f,x/../B_out\nb,f,\nb,g,other")
    assert sound == [("b", "g", "other.wav")]
    assert ["both be written" in fault for fault in faults] == [True, True]
