"""PipeWire's graph, as `pw-dump` lists it."""

from typing import Any

SINK_CLASS, SOURCE_CLASS = "Audio/Sink", "Audio/Source"
LEFT, RIGHT = ("FL", "RL", "SL"), ("FR", "RR", "SR")  # any other channel is heard from both sides

Link = tuple[int, int]  # from one port to another


class Graph:
    """Nodes go by their numbers, as several can have one name."""

    def __init__(self, dump: list[dict[str, Any]]) -> None:
        def infos(kind: str) -> dict[int, Any]:
            return {
                one["id"]: one["info"]
                for one in dump
                if one.get("type") == f"PipeWire:Interface:{kind}" and one["info"]
            }

        self._nodes = {number: info.get("props", {}) for number, info in infos("Node").items()}
        self._ports, links = infos("Port"), infos("Link").values()
        self.links = {(link["output-port-id"], link["input-port-id"]) for link in links}
        self._flows = {(link["output-node-id"], link["input-node-id"]) for link in links}
        # A loopback or a filter is two nodes of one group, with no link between them.
        groups = [(number, props) for number, props in self._nodes.items() if "node.link-group" in props]
        self._flows |= {
            (a, b)
            for a, first in groups
            for b, second in groups
            if first["node.link-group"] == second["node.link-group"] and _takes_in(first) and not _takes_in(second)
        }

    def named(self, name: str) -> int | None:
        return next((number for number, props in self._nodes.items() if props.get("node.name") == name), None)

    def name_of(self, node: int) -> str:
        return str(self._nodes[node].get("node.name"))

    def ports(self, node: int | None, direction: str) -> dict[int, str]:
        """The channel of each "input" or "output"."""
        return {
            number: port["props"].get("audio.channel", "")
            for number, port in sorted(self._ports.items(), key=lambda item: item[1]["props"].get("port.id", 0))
            if port["props"].get("node.id") == node and port["direction"] == direction
        }

    def speakers(self, default: str, ours: int) -> list[int]:
        """The default sink and all that are played to. Of sinks in a chain, only the last plays aloud.

        A virtual sink whose sound becomes a mic, other than through our own node, is no loudspeaker.
        """
        played = {b for _, b in self._flows if self._is(b, SINK_CLASS) and not self._is_virtual_mic(b, ours)}
        used = played | set(filter(None, [self.named(default)]))
        return sorted(sink for sink in used if not self._downstream(sink, ours) & used - {sink})

    def _is_virtual_mic(self, sink: int, ours: int) -> bool:
        reached = self._downstream(sink, ours, through_devices=False)
        return "device.id" not in self._nodes[sink] and any(self._is(node, SOURCE_CLASS) for node in reached)

    def _is(self, node: int, media_class: str) -> bool:
        return str(self._nodes.get(node, {}).get("media.class")).startswith(media_class)

    def _downstream(self, node: int, ours: int, through_devices: bool = True) -> set[int]:
        """The nodes that its sound reaches, other than through ours."""
        found: set[int] = set()
        newest = {node}
        while newest:
            newest = {b for a, b in self._flows if a in newest and b != ours} - found
            found |= newest
            newest = {one for one in newest if through_devices or not self._is(one, "Audio/")}
        return found


def _takes_in(props: dict[str, Any]) -> bool:
    return props.get("media.class") in (SINK_CLASS, "Stream/Input/Audio")
