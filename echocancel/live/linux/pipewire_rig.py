"""A call on PipeWire: one node that stays, and links that follow the devices."""

import json
import time
from contextlib import suppress

from ...errors import EchoCancelError
from ..ports import Wiring
from .graph import LEFT, RIGHT, Graph, Link
from .pipewire_node import INPUTS, NODE, OUTPUT, node_port
from .server import run
from .virtual_mic import LABEL, LOOK_AGAIN_S, SOURCE, ServerRig, find, real_devices


class PipeWireRig(ServerRig):
    def _offer(self) -> None:
        source = f"sink_name={SOURCE} media.class=Audio/Source/Virtual channel_map=mono rate={self.rate}"
        run("pactl", "load-module", "module-null-sink", f"{source} sink_properties=device.description={LABEL}")

    def _wiring(self) -> Wiring:
        self.lack = "starting"
        self.devices = self.devices | {"mic": "", "speaker": ""}
        return Wiring(node_port(self.rate), None)

    def _follow(self) -> bool:
        graph = read_graph()
        node = graph.named(NODE)
        ours = {name: port for way in ("input", "output") for port, name in graph.ports(node, way).items()}
        if node is None or len(ours) <= len(INPUTS):
            self._look_at_s = 0
            return True
        wanted, lack = self._wanted_links(graph, node, ours)
        present = {link for link in graph.links if link[1] in ours.values()}  # others may listen to our output
        for links, flags in (present - wanted, ["--disconnect"]), (wanted - graph.links, []):
            for link in links:
                self._look_at_s = time.monotonic() + LOOK_AGAIN_S
                with suppress(EchoCancelError):  # a port may just have gone
                    run("pw-link", *flags, *link)
        self.lack = lack
        return True

    def _wanted_links(self, graph: Graph, node: int, ours: dict[str, int]) -> tuple[set[Link], str | None]:
        """And what is missing, if no sound can pass. PipeWire adds up all that is linked to one port."""
        try:
            mic, lack = self._choose_mic(), None
        except EchoCancelError as error:
            mic, lack = "", str(error)
        mic_node = graph.named(mic.removesuffix(".monitor"))
        speakers = [speaker for speaker in self._speakers(graph, node) if speaker != mic_node]
        mic_links = {(port, ours["mic"]) for port in list(graph.ports(mic_node, "output"))[:1]}
        links = mic_links | {(ours[OUTPUT], port) for port in graph.ports(graph.named(SOURCE), "input")}
        for port, channel in (item for speaker in speakers for item in graph.ports(speaker, "output").items()):
            links |= {(port, ours[side]) for side, other in (("left", RIGHT), ("right", LEFT)) if channel not in other}
        self.devices = self.devices | {"mic": mic, "speaker": ", ".join(map(graph.name_of, speakers))}
        return links, lack or (None if mic_links else f"{mic} is not ready")

    def _speakers(self, graph: Graph, node: int) -> list[int]:
        if not self._named_speaker:
            return graph.speakers(run("pactl", "get-default-sink"), node)
        with suppress(EchoCancelError):  # a loudspeaker that is unplugged makes no echo
            return list(filter(None, [graph.named(find("sink", self._named_speaker, real_devices("sink")))]))
        return []


def read_graph() -> Graph:
    """If the graph changes meanwhile, further lists follow the first."""
    try:
        return Graph(json.JSONDecoder(strict=False).raw_decode(run("pw-dump", "--no-colors"))[0])
    except ValueError as error:
        raise EchoCancelError(f"pw-dump gave no graph: {error}") from error
