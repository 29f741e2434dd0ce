"""The suppressor's state, and the functions by which Python makes, reads and sets it."""

from typing import Annotated, NamedTuple

from ...compiled.lanes import WIDTH, complex_field, real_field
from ...compiled.records import Record, Records, new_records, zeros
from ...dsp.dft import Spectra
from ...dsp.stft import OVERLAP, Frames, tile_count
from ...samples import Floats
from .bands import BIN_TILES
from .comfort_noise import ComfortNoise, ComfortTile, new_phasor_table
from .dropouts import Dropouts
from .erle import ErleMeter
from .features import Features
from .gains import Gains
from .network import Network
from .noise import NoiseEstimate
from .onset import Onset
from .pause import Pause
from .spurt import Spurt
from .talk import TalkDetector, recent_evidence
from .weights import DENOISER_FILE, SUPPRESSOR_FILE, Weights, load_weights


class SuppressorTile(Record):
    noise: NoiseEstimate
    comfort: ComfortTile
    error: Annotated[Floats, complex_field()]  # the mic, less the safe share of the echo estimate
    to_steady_error: Annotated[Floats, complex_field()]  # what a blend of 1 adds to that
    echo_gain: Annotated[Floats, real_field()]
    echo_envelope: Annotated[Floats, real_field()]  # only while the network rests


class SuppressorCommon(Record):
    """The state that does not depend on the number of tiles."""

    features: Features
    network: Network
    gains: Gains
    talk: TalkDetector
    comfort: ComfortNoise
    erle: ErleMeter
    onset: Onset
    pause: Pause
    spurt: Spurt
    dropouts: Dropouts
    hears_person: bool  # and no echo, while it is open whether there is one
    suppress: bool
    denoise: bool
    uses_network: bool
    step_hop: int  # the network runs when this is zero
    network_ran: bool  # on the latest hop
    spares_voice: bool
    fading_hops: int  # that are left, after a mute
    noise_hops: int  # that the noise estimate has been updated on


class Suppressor(NamedTuple):
    common: Records[SuppressorCommon]  # one
    tiles: Records[SuppressorTile]
    weights: Records[Weights]  # one
    error_power: Floats  # one row of bins, with a tile of zeros at each end
    phasor_table: Spectra


def new_suppressor(frames: Frames, filtered_tiles: int, *, suppress: bool, denoise: bool) -> Suppressor:
    """With `suppress` false it applies no gain, and does without the network until it is asked who talks."""
    common = new_records(SuppressorCommon)
    tiles = new_records(SuppressorTile, tile_count(len(frames.window) // OVERLAP))
    common[0].suppress, common[0].denoise, common[0].uses_network = suppress, denoise, suppress
    common[0].gains.first_treble_tile = min(filtered_tiles, BIN_TILES)
    weights = load_weights(DENOISER_FILE if denoise else SUPPRESSOR_FILE)
    return Suppressor(common, tiles, weights, zeros((1, (len(tiles) + 2) * WIDTH)), new_phasor_table(frames))


def talk_evidence(state: Suppressor, hops: int) -> Floats:
    state.common[0].uses_network = True
    return recent_evidence(state.common[0].talk, hops)


def spurt_number(state: Suppressor) -> int:
    """Of the spurt of local sound that is on, counted from 1, or else zero."""
    common = state.common[0]
    spurt, common.uses_network = common.spurt, True
    return int(spurt.number) if spurt.hops_left else 0


def spare_voice(state: Suppressor, spares: bool) -> None:
    """Say whether only the local person talks. If so, the gain against echo is 1."""
    state.common[0].spares_voice = spares
