"""Writing a cleaned recording in the form that it came in."""

import errno
import os
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile as sf
import soxr
from av.stream import Disposition
from helpers import ratio_db
from media import FAR, MIC, RATE, assert_alike, codecs, packets, read, rewrite, save, sound, stale_wav

from echocancel import EchoCancelError
from echocancel.dsp.track import Track
from echocancel.io import sndfile_writer
from echocancel.io.audiofile import open_track
from echocancel.io.recording import Source, check_format, note_of, open_pair, open_source, write_cleaned


@pytest.mark.parametrize("ending", ["m4a", "mp4", "mov", "mkv", "mka", "flac", "aiff", "caf"])
@pytest.mark.parametrize(("subtype", "channels"), [("PCM_16", 1), ("PCM_24", 3), ("PCM_16", 8)])
def test_lossless_stays_the_same_to_the_bit(ending, subtype, channels):
    audio = np.random.default_rng(0).uniform(-1.1, 1.1, (9999, channels)).clip(-1, 1)
    sf.write("a.wav", audio, 44100, subtype)
    rewrite("a.wav", f"b.{ending}")
    rewrite(f"b.{ending}", "c.wav")
    assert sf.info("c.wav").subtype == subtype
    np.testing.assert_array_equal(sf.read("c.wav")[0], sf.read("a.wav")[0])


@pytest.mark.parametrize("ending", ["m4a", "mkv", "webm", "mp3", "aac", "opus", "ogg"])
def test_a_lossy_output_is_aligned_and_has_the_bit_rate_of_its_source(ending):
    noise = np.random.default_rng(0).normal(0, 0.01, (len(MIC), 2))
    sf.write("a.mp3", np.hstack([MIC, FAR]) + noise, RATE, bitrate_mode="CONSTANT", compression_level=0.2)
    rewrite("a.mp3", out := f"out.{ending}")
    audio, warnings = read(out)
    assert 0 <= len(audio) - len(MIC) < (1024 if ending == "aac" else 1)
    assert not warnings
    assert_alike(audio, np.hstack([MIC, FAR]))
    assert os.path.getsize(out) > 0.85 * os.path.getsize("a.mp3") > 50000


@pytest.mark.parametrize(
    ("ending", "rate", "out_rate"), [("webm", 44100, 48000), ("mp3", 96000, 48000), ("opus", 16000, 16000)]
)
def test_a_rate_changes_only_if_the_codec_lacks_it(ending, rate, out_rate):
    sf.write("a.wav", soxr.resample(MIC, RATE, rate), rate)
    rewrite("a.wav", f"out.{ending}")
    track = open_track(Path(f"out.{ending}"))
    assert (track.rate, track.frames) == (out_rate, 2 * out_rate)
    assert_alike(track.at_rate(RATE).read(), MIC)


@pytest.mark.parametrize(
    ("name", "out", "film", "codec"),
    [
        ("a.mkv", "out.mkv", "libx264", "flac"),
        ("a.mkv", "out.mp4", "libx264", "alac"),
        ("a.mp4", "out.mkv", "libx264", "aac"),
        ("a.mp4", "out.mp4", "mpeg4", "aac"),
        ("a.mov", "out.mov", "mpeg4", "pcm_s16le"),
        ("a.webm", "out.webm", "libvpx", "libopus"),
    ],
)
def test_a_film_keeps_all_but_the_cleaned_track(name, out, film, codec):
    save(name, codec, FAR, MIC, starts_s=(0, 0.25), film=film)
    length = len(read(name, 2)[0])
    rewrite(name, out, track=2, audio=(cleaned := sound(3, seconds=3)[:length]))
    assert codecs(out) == codecs(name)
    assert packets(out, 0) == packets(name, 0)
    assert b"".join(data for data, _ in packets(out, 1)) == b"".join(data for data, _ in packets(name, 1))
    old, new = (open_pair(Source(Path(f), track=1), Source(Path(f), track=2)).far.read() for f in (name, out))
    start = len(old) - length
    errors_db = [ratio_db(cleaned[:RATE], new[at : at + RATE] - cleaned[:RATE]) for at in range(start - 48, start + 49)]
    assert max(errors_db) > 10  # Matroska's clock counts milliseconds
    with av.open(out) as file:
        stream = file.streams[2]
        assert stream.metadata.get("title", stream.metadata.get("name")) == "Far"
        assert (stream.language, stream.disposition) == ("eng", Disposition.default)
        assert file.metadata["title"] == "Épisode 1"
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == ["Hello"]


@pytest.mark.parametrize("ending", ["opus", "webm", "aac"])
@pytest.mark.parametrize("channels", [3, 5, 6, 7, 8])
def test_a_lossy_output_keeps_the_order_of_many_channels(ending, channels):
    sf.write("a.wav", audio := sound(3, 0.5, channels), RATE)
    rewrite("a.wav", f"out.{ending}")
    assert_alike(read(f"out.{ending}")[0], audio)


def test_a_sound_file_gets_only_the_cleaned_audio_and_the_tags():
    save("a.mkv", "flac", MIC, FAR, film="mpeg4")
    rewrite("a.mkv", "out.wav", track=2)
    np.testing.assert_array_equal(read("out.wav")[0], FAR)
    with sf.SoundFile("out.wav") as file:
        assert (file.title, file.comment) == ("Épisode 1", "Take two")


@pytest.mark.parametrize("out", ["out.mp3", "out.m4a", "out.mka"])
def test_a_cover_is_kept(out):
    save("a.m4a", "aac", MIC, cover=True, muxer="mp4")
    rewrite("a.m4a", out)
    with av.open("a.m4a") as old, av.open(out) as new:
        assert Disposition.attached_pic in new.streams.video[0].disposition
        assert bytes(next(new.demux(video=0))) == bytes(next(old.demux(video=0)))


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ("out.webm", "cannot hold the mpeg4 video of a.mkv"),
        ("out.mp3", "cannot hold 9 channels of mp3"),
        ("out.flac", "cannot hold 9 channels"),
        ("out.txt", "end its name"),
    ],
)
def test_an_impossible_output_is_refused_beforehand(out, words):
    save("a.mkv", "flac", MIC, film="mpeg4")
    sf.write("b.wav", np.zeros((9, 8)), RATE)
    sources = [Source(Path("a.mkv"))] + [Source(Path("b.wav"))] * (out != "out.webm")
    with pytest.raises(EchoCancelError, match=words):
        check_format(Path(out), sources)
    assert sorted(os.listdir()) == ["a.mkv", "b.wav"]


def test_both_tracks_replace_their_own_or_become_channels():
    save("a.mkv", "flac", MIC, FAR, starts_s=(0.25, 0))
    both = [(Source(Path("a.mkv"), track=n), Track.of(-audio, RATE)) for n, audio in ((1, MIC), (2, FAR))]
    write_cleaned(Path("out.mkv"), both, replace=False)
    np.testing.assert_array_equal([read("out.mkv", 1)[0], read("out.mkv", 2)[0]], [-MIC, -FAR])
    write_cleaned(Path("out.wav"), both, replace=False)
    lined_up = np.hstack([np.pad(MIC, ((12000, 0), (0, 0))), np.pad(FAR, ((0, 12000), (0, 0)))])
    np.testing.assert_array_equal(read("out.wav")[0], -lined_up)


def test_both_channels_keep_the_order_of_their_file():
    sf.write("a.wav", np.hstack([FAR, 0 * FAR, MIC]), RATE)
    sources = Source(Path("a.wav"), (3,)), Source(Path("a.wav"), (1,))
    write_cleaned(Path("out.wav"), [(source, open_source(source)[0]) for source in sources], replace=False)
    np.testing.assert_array_equal(read("out.wav")[0], np.hstack([FAR, MIC]))


def test_both_files_take_the_first_rate_and_the_longer_length():
    sf.write("a.wav", MIC[:RATE], RATE)
    sf.write("b.wav", soxr.resample(FAR, RATE, 16000), 16000)
    sources = Source(Path("a.wav")), Source(Path("b.wav"))
    write_cleaned(Path("out.wav"), [(source, open_source(source)[0]) for source in sources], replace=False)
    assert_alike(read("out.wav")[0], np.hstack([np.pad(MIC[:RATE], ((0, RATE), (0, 0))), FAR]))


@pytest.mark.parametrize("form", ["WAV", "RF64"])
@pytest.mark.parametrize("frames", [None, 40000])
def test_a_broadcast_wav_keeps_its_place_in_time(form, frames, monkeypatch):
    monkeypatch.setattr(sndfile_writer, "WAV_SAMPLES", 9 if form == "RF64" else 10**9)
    bext = struct.pack(
        "<256s32s32s10s8sQH64s5h180x",
        b"Scene 4",
        b"Recorder",
        b"X1",
        b"2020-01-02",
        b"10:00:00",
        2**33 + 5,
        2,
        b"U" * 64,
        *range(5),
    )
    stale_wav("a.wav", "WAV", frames)
    data = Path("a.wav").read_bytes()
    chunk = b"bext" + struct.pack("<I", len(bext) + 8) + bext + b"A=PCM \r\n"
    size = struct.pack("<I", struct.unpack_from("<I", data, 4)[0] + len(chunk))
    Path("a.wav").write_bytes(b"RIFF" + size + b"WAVE" + chunk + data[12:])
    rewrite("a.wav", "out.wav")
    assert sf.info("out.wav").format == form
    assert bext + b"A=PCM \r\n" in Path("out.wav").read_bytes()
    np.testing.assert_array_equal(read("out.wav")[0], MIC)


@pytest.mark.parametrize("form", ["WAV", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "FLOAT"])
def test_a_note_spares_the_comment_and_is_not_handed_on(form, subtype, monkeypatch):
    monkeypatch.setattr(sndfile_writer, "WAV_SAMPLES", 9 if form == "RF64" else 10**9)
    with sf.SoundFile("a.wav", "w", RATE, 1, subtype) as file:
        file.comment = "Take two"
        file.write(MIC[:999])
    note, written = '{"é": "%s"}' % ("x" * 200_000), []
    source = Source(Path("a.wav"))
    cleaned = open_source(source)[0].with_progress(written.append)
    write_cleaned(Path("b.wav"), [(source, cleaned)], replace=False, note=lambda: note * (sum(written) == 999))
    rewrite("b.wav", "c.wav")
    assert [note_of(Path(f"{name}.wav")) for name in "abcd"] == ["", note, "", ""]
    for name in "b.wav", "c.wav":
        with sf.SoundFile(name) as file:
            assert (file.comment, file.frames, read(name)[1]) == ("Take two", 999, ())


@pytest.mark.parametrize("out", ["out.mp4", "out.mkv", "out.mp3", "out.wav"])
def test_a_full_disk_is_named_and_leaves_nothing(out, capfd):
    resource = pytest.importorskip("resource")
    sf.write("a.wav", MIC, RATE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, limits[1]))
    try:
        with pytest.raises(EchoCancelError, match=f"cannot write {out}: {os.strerror(errno.EFBIG)}"):
            rewrite("a.wav", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir() == ["a.wav"]
    assert capfd.readouterr().err == ""
