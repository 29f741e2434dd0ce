"""What `echocancel live` shows, in the panel and in the plain log."""

from types import SimpleNamespace

import pytest

from echocancel.canceller import Stats
from echocancel.cli.display import watch
from echocancel.live.engine import Status


def shown(stats, fancy, capsys):
    engine = SimpleNamespace(canceller=SimpleNamespace(bypass=False), check=lambda: None)
    engine.status = Status(1, -30, -26, -70, stats, True, False, 0.01, 0)

    def end():
        engine.status = engine.status._replace(seconds=2)

    watch(engine, 1.01, end, fancy=fancy)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("stats", "rows"),
    [
        (Stats(None, 0, None, False, False), ["ERLE -", "echo -", "delay no echo found"]),
        (Stats(40.5, 0, 52, True, False), ["ERLE 52 dB", "echo held back", "delay 40.5 ms"]),
        (Stats(40.5, 0, 4, True, True), ["ERLE 4 dB", "echo GETTING THROUGH", "delay 40.5 ms"]),
        (Stats(40.5, 0, None, True, False), ["ERLE -", "echo held back", "delay 40.5 ms"]),
    ],
)
def test_the_panel_and_the_log_say_whether_echo_gets_through(stats, rows, capsys):
    (line,) = shown(stats, False, capsys)
    assert " ".join(rows) in line
    assert set(rows) <= set(shown(stats, True, capsys))
