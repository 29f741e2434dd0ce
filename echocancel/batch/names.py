"""What a file's name says: whether it is audio, whether it is a mic or a far end, and of which recording."""

import re
import unicodedata
from typing import Literal, NamedTuple

import soundfile

Role = Literal["mic", "far"]

ROLE_WORDS: dict[Role, tuple[str, ...]] = {
    "mic": ("mic", "microphone", "near", "nearend", "near end"),
    "far": (
        *("far", "farend", "far end", "lpb", "loopback", "ref", "reference"),
        *("speaker", "speakers", "loudspeaker", "system", "system audio"),
    ),
}
SOUNDFILE_ENDINGS = {name.lower() for name in soundfile.available_formats()} - {"raw", "mat4", "mat5"} | {"aif", "opus"}
AUDIO_ENDINGS = SOUNDFILE_ENDINGS | {
    *("aac", "ac3", "aifc", "amr", "bwf", "m4a", "m4b", "mka", "mp2", "mp3", "oga", "weba", "wma", "wv"),
    *("3gp", "avi", "flv", "m2ts", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "mxf", "ogv", "webm", "wmv"),
}
SEPARATORS = "_-. \N{NO-BREAK SPACE}\N{EN DASH}\N{EM DASH}"

_WORD = re.compile(rf"\d+|[^\d()\[\]{re.escape(SEPARATORS)}]+")
_STRICT_NAME = re.compile(r"(?is)(?:(.+)_)?(mic|far|lpb)\.(\w+)")
_ROLES = {tuple(phrase.split()): role for role, phrases in ROLE_WORDS.items() for phrase in phrases}
_LONGEST_ROLE_WORDS = max(map(len, _ROLES))


class Label(NamedTuple):
    role: Role
    title: str  # the name without its role and ending; empty if the folder names the recording


def is_audio(name: str) -> bool:
    stem, _, ending = name.rpartition(".")
    return bool(stem) and ending.lower() in AUDIO_ENDINGS


def folded(text: str) -> str:
    """The same for all spellings that a file system may take for one: in any case, and with accents apart or not."""
    return unicodedata.normalize("NFD", text).casefold()


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(folded(text)))


def strict_label(name: str) -> Label | None:
    """For `a_mic`, `a_far` and `a_lpb`, or those words alone, in a format of libsndfile's."""
    found = _STRICT_NAME.fullmatch(name)
    if not found or found[3].lower() not in SOUNDFILE_ENDINGS:
        return None
    return Label("mic" if found[2].lower() == "mic" else "far", found[1] or "")


def loose_label(name: str) -> Label | None:
    """The role is the last word, numbers aside, or else the first.

    A name is read in one way only. Otherwise `farend_talk_mic` would be the far end of `nearend_talk_mic`.
    """
    stem = name.rpartition(".")[0]
    found = list(_WORD.finditer(stem))
    words = tuple(word[0].casefold() for word in found)
    end = max((place for place, word in enumerate(words, 1) if not word.isdecimal()), default=0)
    lengths = range(min(_LONGEST_ROLE_WORDS, end), 0, -1)
    for start, stop in [(end - length, end) for length in lengths] + [(0, length) for length in lengths]:
        if role := _ROLES.get(words[start:stop]):
            before = stem[: found[start].start()].rstrip(SEPARATORS + "([")
            after = stem[found[stop - 1].end() :].lstrip(SEPARATORS + ")]")
            return Label(role, "_".join(filter(None, (before, after))))
    return None
