"""Echo cancellation for a LiveKit agent."""

from typing import Any

from .duplex import Duplex

try:
    from livekit import rtc
    from livekit.agents import AgentSession
    from livekit.agents.voice import io
except ModuleNotFoundError as error:
    raise ImportError(f'{error.name} is missing; run: pip install "echocancel[livekit]"') from None

LABEL = "echocancel"
PAUSE_SKIPS_S = {"RoomIO": 0.2}  # by the output's label: a room throws away its track's buffer when it pauses


class EchoCancellation(Duplex):
    """Removes the echo of a session's audio output from its input. `options` are `EchoCanceller`'s.

    Make it before `session.start`, so that it also hears a greeting from `on_enter`.
    """

    def __init__(self, session: AgentSession[Any], **options: Any) -> None:
        super().__init__(**options)
        self._session, self._is_attached = session, False
        # A room's audio exists only once the session is starting. These come before any of it is used.
        session.on("speech_created", self._attach)
        session.on("agent_state_changed", self._attach)
        self._attach()

    def _attach(self, _: object = None) -> None:
        mic, speaker = self._session.input.audio, self._session.output.audio
        if mic and speaker and not self._is_attached:
            self._is_attached = True
            self._session.input.audio, self._session.output.audio = _Input(mic, self), _Output(speaker, self)


class _Input(io.AudioInput):
    def __init__(self, mic: io.AudioInput, duplex: Duplex) -> None:
        super().__init__(label=LABEL, source=mic)
        self._mic, self._duplex = mic, duplex

    async def __anext__(self) -> rtc.AudioFrame:
        frame = await self._mic.__anext__()
        rate, channels = frame.sample_rate, frame.num_channels
        cleaned = self._duplex.clean(frame.data, rate, channels)
        return rtc.AudioFrame(cleaned, rate, channels, frame.samples_per_channel, userdata=frame.userdata)


class _Output(io.AudioOutput):
    def __init__(self, speaker: io.AudioOutput, duplex: Duplex) -> None:
        super().__init__(label=LABEL, capabilities=io.AudioOutputCapabilities(pause=True), next_in_chain=speaker)
        self._next, self._duplex = self.next_in_chain or speaker, duplex  # LiveKit may put a proxy in between

    @property
    def sample_rate(self) -> int | None:
        rate: int | None = self._next.sample_rate
        return rate

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await self._next.capture_frame(frame)  # first, since a room waits here until someone listens
        await super().capture_frame(frame)
        self._duplex.play(frame.data, frame.sample_rate, frame.num_channels)

    def flush(self) -> None:
        super().flush()
        self._next.flush()

    def clear_buffer(self) -> None:
        self._duplex.interrupt()
        self._next.clear_buffer()

    def pause(self) -> None:
        last = self._next
        while last.next_in_chain:
            last = last.next_in_chain
        self._duplex.pause(PAUSE_SKIPS_S.get(last.label, 0.0))
        super().pause()

    def resume(self) -> None:
        self._duplex.resume()
        super().resume()
