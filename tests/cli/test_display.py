"""What `echocancel live` shows, in the panel and in the plain log."""

from types import SimpleNamespace

import pytest

from echocancel.canceller import Stats
from echocancel.cli.display import watch
from echocancel.live.engine import Status


def shown(stats, fancy, capsys, trouble=None):
    engine = SimpleNamespace(canceller=SimpleNamespace(bypass=False), check=lambda: None)
    engine.status = Status(1, -30, -26, -70, stats, True, False, 0.01, 0, {"mic": "[bold]USB"}, trouble)

    seconds = iter([1, 2])

    def end():
        engine.status = engine.status._replace(seconds=next(seconds))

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


def test_the_panel_names_the_devices_or_says_that_no_sound_passes(capsys):
    stats = Stats(None, 0, None, False)
    assert "mic [bold]USB" in shown(stats, True, capsys)
    assert {"echocancel 1 s, NO SOUND", "waiting there is no mic"} <= set(shown(stats, True, capsys, "there is no mic"))
