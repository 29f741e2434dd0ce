"""Sessions as version 0.1.0 wrote them. Every later version must open them whole, so never make these again."""

import hashlib
from pathlib import Path

import pytest

from echocancel.io.session import open_session
from echocancel.measure import measure_session

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    ("name", "parts", "digest"),
    [
        ("simulated-v1", "echo far mic near noise out path", "6cefa61a8f69cf0a"),
        ("live-v1", "far mic out", "a500c830000ac10e"),
    ],
)
def test_a_released_session_opens_whole(name, parts, digest, caplog):
    tracks = open_session(RELEASED / name).tracks
    assert sorted(tracks) == parts.split()
    assert hashlib.sha256(b"".join(tracks[part].read().tobytes() for part in sorted(tracks))).hexdigest()[:16] == digest
    assert "cut short" not in caplog.text
    assert measure_session(RELEASED / name).delay_ms == pytest.approx(20.7, abs=1)
