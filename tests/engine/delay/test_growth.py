"""Telling a howl's growth from other changes of level."""

import numpy as np
import pytest

from echocancel.compiled.records import new_records
from echocancel.dsp.stft import HOPS_PER_S
from echocancel.engine.delay.growth import Growth, follow_growth, is_growing

TIME_S = np.arange(4 * HOPS_PER_S) / HOPS_PER_S
SYLLABLES_DB = np.where(TIME_S % 0.2 < 0.12, 0, -100)


def first_growing_s(levels_db):
    growth = new_records(Growth)[0]
    for time_s, level_db in zip(TIME_S, levels_db, strict=True):
        follow_growth(growth, 10 ** (level_db / 10))
        if is_growing(growth):
            return time_s
    return None


@pytest.mark.parametrize(("db_per_s", "by_s"), [(8, 2.5), (20, 1.3), (50, 1.3)])
@pytest.mark.parametrize("voice_db", [-100, SYLLABLES_DB], ids=["alone", "under a voice"])
def test_steady_growth_is_found(db_per_s, by_s, voice_db):
    assert 1 <= first_growing_s(np.maximum(db_per_s * TIME_S - 70, voice_db)) <= by_s


@pytest.mark.parametrize(
    "levels_db",
    [np.where(TIME_S > 1, 0, -60), np.clip(80 * TIME_S - 90, -40, 0), 2 * TIME_S, 9 * np.sin(5 * TIME_S), SYLLABLES_DB],
    ids=["onset", "fade in", "slow swell", "tune", "voice"],
)
def test_other_changes_are_not_growth(levels_db):
    assert first_growing_s(levels_db) is None
