"""Echo cancellation for a Pipecat bot."""

from typing import Any

from .duplex import Duplex

try:
    from pipecat.frames.frames import Frame, InputAudioRawFrame, InterruptionFrame, OutputAudioRawFrame
    from pipecat.processors.frame_processor import FrameProcessor
    from pipecat.transports.base_transport import BaseTransport
except ModuleNotFoundError as error:
    raise ImportError(f'{error.name} is missing; run: pip install "echocancel[pipecat]"') from None


class EchoCancellation(Duplex):
    """Removes the echo of a transport's output from its input. `options` are `EchoCanceller`'s.

    It listens to the transport's events, since an audio filter is told of neither channels nor interruptions.
    """

    def __init__(self, transport: BaseTransport, **options: Any) -> None:
        super().__init__(**options)
        transport.input().add_event_handler("on_before_push_frame", self._on_input)
        transport.output().add_event_handler("on_before_process_frame", self._on_output)

    def _on_input(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, InputAudioRawFrame):
            frame.audio = self.clean(frame.audio, frame.sample_rate, frame.num_channels)

    def _on_output(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, OutputAudioRawFrame) and frame.transport_destination is None:
            self.play(frame.audio, frame.sample_rate, frame.num_channels, frame.interruptible)
        elif isinstance(frame, InterruptionFrame):
            self.interrupt()
