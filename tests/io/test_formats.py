"""Reading and writing what recorders save."""

import errno
import os
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile as sf
import soxr
from av.stream import Disposition
from helpers import ratio_db
from hypothesis import given
from hypothesis import strategies as st

from echocancel import EchoCancelError
from echocancel.dsp.track import Track
from echocancel.io import sndfile_writer
from echocancel.io.audiofile import append_audio, open_track, start_audio
from echocancel.io.gaps import GapFinder
from echocancel.io.recording import Source, check_format, note_of, open_pair, open_source, write_cleaned

RATE = 48000


def sound(seed, seconds=2, channels=1):
    """Noise under 3 kHz on the 16-bit grid. Lossy codecs keep its waveform, and any shift shows."""
    noise = np.random.default_rng(seed).normal(0, 0.1, (round(6000 * seconds), channels))
    return (np.round(soxr.resample(noise, 6000, RATE) * 2**15) / 2**15).astype(np.float32)


MIC, FAR = sound(1), sound(2)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Pipe:
    def __init__(self, file):
        self.write = file.write


def save(name, codec, *tracks, starts_s=(0, 0), film=None, cover=False, lost_s=(0, 0), muxer=None, **options):
    """Tracks titled Mic and Far, after a picture in the codec `film`."""
    target = f"file:{name}" if isinstance(name, str) else name
    with av.open(target, "w", muxer, container_options=options) as file:
        file.metadata.update(title="Épisode 1", comment="Take two")
        picture = (film or cover) and file.add_stream(film or "mjpeg", 10, width=32, height=32)
        if cover:
            picture.codec_context.pix_fmt, picture.disposition = "yuvj420p", Disposition.attached_pic
        streams = [file.add_stream(codec, RATE, layout=f"{audio.shape[1]}c") for audio in tracks]
        for stream, title, language in zip(streams, ("Mic", "Far"), ("deu", "eng"), strict=False):
            stream.metadata.update(title=title, language=language)
        if len(streams) > 1:
            streams[1].disposition = Disposition.default
            file.set_chapters(
                [{"id": 1, "start": 0, "end": 1, "time_base": Fraction(1), "metadata": {"title": "Hello"}}]
            )
        for number in range(20 if film else cover):
            file.mux(picture.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), 9 * number, np.uint8))))
        if picture:
            file.mux(picture.encode(None))
        for stream, audio, start_s in zip(streams, tracks, starts_s, strict=False):
            for at in range(0, len(audio), 960):
                frame = av.AudioFrame.from_ndarray(audio[at : at + 960].reshape(1, -1), "flt", f"{audio.shape[1]}c")
                frame.rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), at + round(start_s * RATE)
                if not lost_s[0] <= at / RATE < lost_s[1]:
                    file.mux(stream.encode(frame))
            file.mux(stream.encode(None))


def read(name, track=None):
    audio, warnings = open_source(Source(Path(name), track=track))
    samples = audio.read()
    assert samples.shape == (audio.frames, audio.channels)
    return samples, warnings


def rewrite(name, out, track=None, audio=None, **options):
    source = Source(Path(name), track=track)
    cleaned = open_source(source)[0] if audio is None else Track.of(audio, RATE)
    check_format(Path(out), [source])
    write_cleaned(Path(out), [(source, cleaned)], replace=False, **options)


def assert_alike(found, wanted):
    """A shift of three samples fails this."""
    assert ratio_db(wanted, found[: len(wanted)] - wanted) > 10


def packets(name, index):
    with av.open(name) as file:
        return [(bytes(p), round(float(p.pts * p.time_base), 3)) for p in file.demux(file.streams[index]) if p.size]


def codecs(name):
    with av.open(name) as file:
        return [stream.codec_context.codec.canonical_name for stream in file.streams if stream.codec_context]


def stale_wav(name, form, frames, subtype="PCM_16", audio=MIC):
    """All the audio, under the header that the file had after `frames`."""
    sf.write(name, audio[:frames], RATE, subtype, format=form)
    early = Path(name).read_bytes()
    sf.write(name, audio, RATE, subtype, format=form)
    header = early.index(b"data") + 8
    Path(name).write_bytes(early[:header] + Path(name).read_bytes()[header:])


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
