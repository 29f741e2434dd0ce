"""Which of PipeWire's sinks are loudspeakers."""

import pytest

from echocancel.live.linux.graph import Graph

NODES = {
    "ours": {},
    "app": {"media.class": "Stream/Output/Audio"},
    "laptop": {"media.class": "Audio/Sink", "device.id": 1},
    "television": {"media.class": "Audio/Sink", "device.id": 2},
    "equaliser": {"media.class": "Audio/Sink", "node.link-group": "filter"},
    "equalised": {"media.class": "Stream/Output/Audio", "node.link-group": "filter"},
    "soundboard": {"media.class": "Audio/Sink"},
    "remap": {"media.class": "Stream/Input/Audio", "node.link-group": "remap"},
    "remapped": {"media.class": "Audio/Source", "node.link-group": "remap"},
    "clean": {"media.class": "Audio/Source/Virtual"},
}


@pytest.mark.parametrize(
    ("default", "links", "speakers"),
    [
        ("laptop", [], ["laptop"]),
        ("laptop", ["app television"], ["laptop", "television"]),
        ("equaliser", ["app equaliser", "equalised laptop"], ["laptop"]),
        ("laptop", ["app soundboard", "soundboard remap"], ["laptop"]),
        ("laptop", ["app television", "television remap"], ["laptop", "television"]),
        ("laptop", ["app soundboard", "soundboard ours", "ours clean"], ["laptop", "soundboard"]),
        ("gone", [], []),
    ],
)
def test_the_far_end_is_what_plays_aloud(default, links, speakers):
    numbers = {name: number for number, name in enumerate(NODES, 1)}
    dump = [
        {"id": numbers[name], "type": "PipeWire:Interface:Node", "info": {"props": props | {"node.name": name}}}
        for name, props in NODES.items()
    ]
    for number, link in enumerate(links, 100):
        ends = zip(("output", "input"), link.split(), strict=True)
        info = {f"{way}-{kind}-id": numbers[name] for way, name in ends for kind in ("node", "port")}
        dump.append({"id": number, "type": "PipeWire:Interface:Link", "info": info})
    graph = Graph(dump)
    assert list(map(graph.name_of, graph.speakers(default, numbers["ours"]))) == speakers
