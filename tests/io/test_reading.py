"""Reading what recorders save."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
import soxr
from hypothesis import given
from hypothesis import strategies as st
from media import FAR, MIC, RATE, Pipe, assert_alike, read, rewrite, save, sound, stale_wav

from echocancel import EchoCancelError
from echocancel.io.audiofile import append_audio, open_track, start_audio
from echocancel.io.gaps import GapFinder
from echocancel.io.recording import Source, open_pair


@pytest.mark.parametrize(
    ("name", "codec"),
    [(f"a.{ending}", "aac") for ending in ("m4a", "mp4", "mov", "mkv")]
    + [("a.webm", "libopus"), ("a.opus", "libopus"), ("a.mp3", "libmp3lame"), ("a.mka", "flac"), ("a.m4a", "alac")],
)
def test_each_format_is_read_whole_and_aligned(name, codec):
    save(name, codec, stereo := np.hstack([MIC, FAR]))
    audio, warnings = read(name)
    assert (len(audio), warnings) == (len(MIC), ())
    assert_alike(audio, stereo)


def test_raw_aac_keeps_the_delay_that_it_cannot_declare():
    save("a.aac", "aac", MIC)
    assert_alike(read("a.aac")[0][1024:], MIC)


def test_several_readers_of_one_track_are_independent():
    save("a.mkv", "flac", MIC)
    track = open_track(Path("a.mkv"))
    for found in zip(*zip(track.blocks(), track.blocks(), strict=True), strict=True):
        np.testing.assert_array_equal(np.concatenate(found), MIC)


def test_a_vbr_mp3_is_whole_without_its_header_and_has_no_glitches():
    audio = np.vstack([np.random.default_rng(0).normal(0, 0.2, (RATE // 2, 1)), MIC, FAR])
    sf.write("a.mp3", audio, RATE, bitrate_mode="VARIABLE", compression_level=0.2)
    np.testing.assert_allclose(read("a.mp3")[0], sf.read("a.mp3", always_2d=True)[0], atol=1e-4)
    data = Path("a.mp3").read_bytes()
    Path("bare.mp3").write_bytes(data[data.index(data[:2], data.index(b"Xing")) :])
    assert_alike(read("bare.mp3")[0][1105 + RATE // 2 :], audio[RATE // 2 :])


def test_joined_files_may_change_rate_and_channels():
    save("a.aac", "aac", MIC)
    sf.write("b.wav", soxr.resample(np.hstack([FAR, FAR]), RATE, 24000), 24000)
    rewrite("b.wav", "b.aac")
    Path("c.aac").write_bytes(Path("a.aac").read_bytes() + Path("b.aac").read_bytes())
    audio = read("c.aac")[0]
    assert audio.shape[1] == 1
    assert len(audio) / RATE == pytest.approx(4, abs=0.1)


def test_flac_written_to_a_pipe_is_whole():
    with open("a.flac", "wb") as file:
        save(Pipe(file), "flac", MIC, muxer="flac")
    audio, warnings = read("a.flac")
    np.testing.assert_array_equal(audio, MIC)
    assert not warnings


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("frames", [0, 40000])
def test_an_unfinished_header_hides_no_audio(form, subtype, frames):
    stale_wav("a.wav", form, frames, subtype)
    audio, (warning,) = read("a.wav")
    np.testing.assert_array_equal(audio, MIC)
    assert "a.wav has an unfinished header" in warning
    rewrite("a.wav", "out.wav")
    assert sf.info("out.wav").subtype == subtype


@pytest.mark.parametrize(
    ("subtype", "audio"), [("IMA_ADPCM", MIC), ("PCM_16", 0 * MIC), ("PCM_U8", 0 * MIC - 0.25 + 2**-7)]
)
def test_nor_does_it_hide_coded_audio_silence_or_samples_that_spell_a_name(subtype, audio):
    stale_wav("a.wav", "WAV", 40000, subtype, audio)
    assert len(read("a.wav")[0]) >= len(MIC)


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize(
    "tail",
    [
        b"LIST\4\0\0\0INFO",
        b"iXML\3\0\0\0abc\0_PMX\2\0\0\0ab",
        b"TAG" + b"\xe9" * 125,
        b"ID3\3" + bytes(9999),
        bytes(300),
    ],
    ids=range(5),
)
def test_what_follows_the_audio_is_not_audio(tail, counted):
    sf.write("a.wav", MIC[:999], RATE, "PCM_24")
    data = bytearray(Path("a.wav").read_bytes() + tail)
    if counted:
        data[4:8] = struct.pack("<I", len(data) - 8)
    Path("a.wav").write_bytes(data)
    audio, warnings = read("a.wav")
    assert (len(audio), warnings) == (999, ())


def test_a_live_recording_opens_whole_and_quietly(caplog):
    start_audio(path := Path("a.wav"), RATE, 1)
    for block in np.split(MIC, 3):
        append_audio(path, block)
    np.testing.assert_array_equal(open_track(path).read(), MIC)
    assert not caplog.records
    with path.open("ab") as file:
        file.write(FAR.tobytes())
    np.testing.assert_array_equal(open_track(path).read(), np.vstack([MIC, FAR]))
    assert "unfinished header" in caplog.text


@pytest.mark.parametrize(
    "name", ["a.wav", "a.rf64", "a.aiff", "a.flac", "a.ogg", "a.mp3", "a.mkv", "a.mp4", "piped.webm"]
)
def test_a_file_cut_short_is_read_as_far_as_it_goes(name, capfd):
    whole = sound(3, seconds=6)
    if name == "piped.webm":
        with open(name, "wb") as file:
            save(Pipe(file), "libopus", whole, muxer="webm")
    elif name in ("a.mkv", "a.mp4"):
        save(name, "aac", whole, **{"movflags": "faststart"} if name == "a.mp4" else {})
    else:
        sf.write(name, whole, RATE)
    os.truncate(name, os.path.getsize(name) * 2 // 3)
    audio, (warning,) = read(name)
    assert warning.startswith(f"{name} is cut short")
    assert 2.5 < len(audio) / RATE < 4.2
    assert_alike(whole, audio[:-2000])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "codec"), [("a.flac", "flac"), ("a.m4a", "aac"), ("a.opus", "libopus"), ("a.mp3", "libmp3lame")]
)
def test_damage_in_the_middle_is_named_and_shifts_nothing_that_has_a_timestamp(name, codec):
    save(name, codec, whole := sound(3, seconds=6))
    with open(name, "r+b") as file:
        file.seek(os.path.getsize(name) // 2)
        file.write(bytes(1500))
    audio, (warning,) = read(name)
    assert warning.startswith(f"{name} is damaged")
    if name == "a.mp3":
        assert "may come early" in warning
    else:
        assert len(audio) == len(whole)
        assert_alike(audio[-RATE:], whole[-RATE:])


def test_a_gap_in_the_timestamps_is_silence():
    save("a.mkv", "pcm_s16le", MIC, lost_s=(0.5, 1.2))
    wanted = MIC.copy()
    wanted[24000:57600] = 0
    np.testing.assert_array_equal(read("a.mkv")[0], wanted)


@given(
    st.sampled_from([16000, 44100, 48000]),
    st.sampled_from([960, 1024, 1152]),
    st.floats(0, 100),
    st.sets(st.integers(1, 180), max_size=20),
)
def test_lost_packets_are_gaps_and_rounded_milliseconds_are_not(rate, frames, start_s, lost):
    finder, kept = GapFinder(rate), [number for number in range(200) if number not in lost]
    for number in kept:
        finder.add(round(start_s + number * frames / rate, 3), frames)
    finder.finish()
    assert set(finder.gaps) == {place for place, number in enumerate(kept) if number - 1 in lost}
    assert abs(finder.frames - 200 * frames) <= rate / 1000 + 1


def test_one_wrong_timestamp_is_no_gap():
    finder = GapFinder(1000)
    for number in range(40):
        finder.add({10: 500.0, 11: None}.get(number, number / 50), 20)
    finder.finish()
    assert not finder.gaps


def test_several_tracks_need_a_choice():
    save("a.mp4", "aac", MIC, np.hstack([FAR, FAR]), film="mpeg4")
    listing = r"1 \('Mic', deu, 1 channel, 48000 Hz\); 2 \('Far', eng, 2 channels, 48000 Hz\)"
    with pytest.raises(EchoCancelError, match=f"^a.mp4 has 2 audio tracks: {listing}; choose one with --far-track$"):
        open_pair(Source(Path("a.mp4"), track=1), Source(Path("a.mp4")))
    for number in 0, 3:
        with pytest.raises(EchoCancelError, match=f"no audio track {number}"):
            read("a.mp4", number)


@pytest.mark.parametrize("starts_s", [(0.25, 0), (0, 0.25)])
def test_two_tracks_are_lined_up_by_their_timestamps(starts_s):
    save("a.mkv", "flac", MIC, FAR, starts_s=starts_s)
    mic, far, _ = open_pair(Source(Path("a.mkv"), track=1), Source(Path("./a.mkv").absolute(), track=2))
    np.testing.assert_array_equal(mic.read(), MIC)
    np.testing.assert_array_equal(far.read(), FAR[12000:] if starts_s[0] else np.pad(FAR, ((12000, 0), (0, 0))))


@pytest.mark.parametrize("name", ["file:b.mp3", "concat:b.mp3|b.mp3", "-a.mp3", "pipe:0.mp3"])
def test_a_name_is_only_a_name(name):
    save("b.mp3", "libmp3lame", FAR)
    save(name, "libmp3lame", MIC)
    assert_alike(read(name)[0], MIC)


@pytest.mark.parametrize("name", ["list.mp3", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile b.mp3\n", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nb.mp3\n#EXT-X-ENDLIST\n"],
    ids=["concat", "hls"],
)
def test_a_playlist_opens_no_other_file(name, text):
    save("b.mp3", "libmp3lame", FAR)
    Path(name).write_text(text)
    with pytest.raises(EchoCancelError, match="not audio"):
        read(name)


def test_plain_files_do_not_import_pyav():
    sf.write("a.wav", MIC, RATE)
    sf.write("a.flac", MIC, RATE)
    script = """
import sys
from echocancel.io.recording import *
pair = open_pair(mic := Source(Path("a.flac")), Source(Path("a.wav")))
write_cleaned(Path("out.flac"), [(mic, pair.mic)], replace=False)
assert "av" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
