"""`autostart` in a home folder of its own, where the only programs are stand-ins for the system's."""

import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rooms import until

from echocancel.autostart import launchd, systemd, windowless, windows
from echocancel.autostart.files import NOT_TEXT
from echocancel.cli import run

FILES = {
    "linux": ".config/systemd/user/echocancel.service",
    "darwin": "Library/LaunchAgents/echocancel.plist",
    "win32": "AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup/echocancel.lnk",
}
STAND_IN = """#!/bin/sh
echo "$*" >>"$HOME/../calls"
[ "$1" = print ] && exit 113
[ -z "$REFUSAL" ] || { echo "$REFUSAL" >&2; exit 1; }
[ -z "$ECHOCANCEL_SHORTCUT" ] || echo "$ECHOCANCEL_PYTHON $ECHOCANCEL_MARK" >"$ECHOCANCEL_SHORTCUT"
"""
AWKWARD = ["Mic %h 100%", "$HOME ${HOME} $$", 'a "b" \\', "it's", ";", "", " #", "<&>]]>", "Микрофон®", "\\n"]
WORDS = st.lists(st.text(st.sampled_from("\\\"'%$;{} #<&n") | st.characters()).filter(lambda x: not NOT_TEXT.search(x)))
ANALYZE = shutil.which("systemd-analyze")
every_system = pytest.mark.parametrize("platform", FILES)


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def home(tmp_path, monkeypatch, platform):
    for folder in "home", "bin":
        (tmp_path / folder).mkdir()
    for name in "systemctl", "launchctl", "powershell", "pythonw.exe":
        program(tmp_path / "bin" / name, STAND_IN)
    for name in "XDG_CONFIG_HOME", "APPDATA":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys.modules["echocancel.cli.autostart"], "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(windows, "sys", SimpleNamespace(executable=str(tmp_path / "bin/python.exe")))
    return tmp_path / "home"


def contents(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def calls(home):
    return log.read_text().splitlines() if (log := home.parent / "calls").exists() else []


def refusal(capsys, *arguments):
    assert run(["autostart", *arguments])
    (line,) = capsys.readouterr().err.splitlines()
    return line


def read_exec_line(line):
    """As systemd.service(5) says: unquote, then fill in specifiers, then variables unless there is a colon."""
    assert re.fullmatch(r'("(\\["\\]|[^"\\\n])*" ?)+', line)
    words = [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r'"((?:\\.|[^"\\])*)"', line)]
    words = [re.sub("%.?", lambda found: "%" if found[0] == "%%" else "SPECIFIER", word) for word in words]
    return [words[0][1:], *words[1:]] if words[0][0] == ":" else [word.replace("$", "VARIABLE") for word in words]


def saved_arguments(home, platform):
    if platform == "win32":
        return json.loads(windows.settings_file().read_bytes())["arguments"]
    content = (home / FILES[platform]).read_bytes()
    if platform == "darwin":
        words = plistlib.loads(content)["ProgramArguments"]
    else:
        words = read_exec_line(re.search("ExecStart=(.*)", content.decode())[1])
    assert words[:4] == [sys.executable, "-P", "-m", "echocancel"]
    return words[4:]


@every_system
def test_on_saves_the_latest_options_and_off_removes_only_its_own(home, platform, capsys):
    (neighbour := (home / FILES[platform]).with_name("other")).parent.mkdir(parents=True)
    neighbour.write_text("theirs")
    for options in ["--latency-ms", "8"], ["--input-device", "".join(AWKWARD), "--no-suppress"]:
        assert run(["autostart", "on", *options]) == 0
        assert saved_arguments(home, platform) == ["live", "--call", "--on-demand", *options]
    assert (home / FILES[platform]).exists()
    assert run(["autostart", "off"]) == run(["autostart", "off"]) == 0
    assert contents(home) == {neighbour: b"theirs"}
    assert "was not set" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize(
    ("platform", "verbs"),
    [
        ("linux", ["daemon-reload", "restart", "enable", "disable --now", "daemon-reload"]),
        ("darwin", ["bootout", "print", "bootstrap", "bootout", "print"]),
    ],
)
def test_it_starts_and_stops_at_once(home, verbs):
    assert run(["autostart", "on"]) == run(["autostart", "off"]) == 0
    assert [re.sub(r"^--user | (echocancel|gui/).*", "", call) for call in calls(home)] == verbs


@every_system
def test_someone_elses_file_is_left_alone(home, platform, capsys):
    (theirs := home / FILES[platform]).parent.mkdir(parents=True)
    theirs.write_text("theirs")
    for switch in "on", "off":
        assert "left alone" in refusal(capsys, switch)
    assert (contents(home), calls(home)) == ({theirs: b"theirs"}, [])


@every_system
@pytest.mark.parametrize("was_on", [False, True])
def test_a_refusal_by_the_system_leaves_the_files_as_they_were(home, was_on, monkeypatch, capsys):
    if was_on:
        run(["autostart", "on"])
    before = contents(home)
    monkeypatch.setenv("REFUSAL", "no bus\nand more")
    assert refusal(capsys, "on", "--no-suppress").endswith("failed: no bus")
    assert contents(home) == before


@pytest.mark.parametrize("platform", ["linux"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["on", "--record=calls"], "--record is for a single run"),
        (["on", "--duration", "0"], "--duration is for a single run"),
        (["on", "--play", "a.wav"], "--play is for a single run"),
        (["on", "--far-device", "cable", "--loopback"], "not both"),
        (["on", "--loud"], "--loud"),
        (["on", "stray"], "stray"),
        (["on", "--latency-ms", "3"], "from 8 to 20"),
        (["on", "--rate", "0"], "rate"),
        (["on", "--filter", "magic"], "magic"),
        (["on", "--input-device", "a\nb"], "control code"),
        (["off", "--denoise"], "takes no options"),
        (["maybe"], "maybe"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(home, arguments, cause, capsys):
    assert cause in refusal(capsys, *arguments)
    assert not contents(home)
    assert not calls(home)


@pytest.mark.parametrize("platform", ["linux"])
def test_no_systemd_and_no_folder_get_one_line(home, capsys):
    (home.parent / "bin/systemctl").unlink()
    assert "needs systemctl" in refusal(capsys, "on")
    shutil.rmtree(home / ".config")
    (home / ".config").touch()
    assert "cannot turn autostart on" in refusal(capsys, "on")


@settings(deadline=None)
@given(WORDS)
@example(AWKWARD)
def test_any_text_stays_text(words):
    words = ["/opt/100% $mine/python", *words]
    assert read_exec_line(systemd.exec_line(words)) == words
    assert plistlib.loads(launchd.property_list(words, Path("log")))["ProgramArguments"] == words


@pytest.mark.skipif(not ANALYZE, reason="apt-get install systemd")
def test_systemd_itself_reads_the_unit_back(tmp_path):
    """`verify` only parses the file. Its dump quotes each word as a shell would."""
    program(python := tmp_path / "100% $mine", "")
    unit = tmp_path / systemd.NAME
    unit.write_text(systemd.UNIT.format(mark="", command=systemd.exec_line([str(python), *filter(None, AWKWARD)])))
    variables = {"SYSTEMD_LOG_LEVEL": "debug", "XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)}
    done = subprocess.run([ANALYZE, "--user", "verify", unit], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    line = re.search("Command Line: (.*)", done.stdout)[1]
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True).splitlines()
    assert words == [str(python), *filter(None, AWKWARD)]


@pytest.mark.parametrize("platform", ["win32"])
def test_on_windows_it_is_restarted_after_a_failure_and_killed_if_it_outlasts_off(home, monkeypatch):
    fails_once = '[ -e "$HOME/pid" ] || { : >"$HOME/pid"; echo "$*" >&2; exit 1; }\necho $$ >"$HOME/pid"'
    program(python := home.parent / "bin/pythonw.exe", f"#!/bin/sh\n{fails_once}\nexec /bin/sleep 60\n")
    monkeypatch.setattr(windowless, "sys", SimpleNamespace(executable=python))
    monkeypatch.setattr(windowless, "RESTART_S", 0)
    monkeypatch.setattr(windowless, "TIDY_S", 0)
    run(["autostart", "on", "--input-device", "%USERNAME%"])
    (keeper := threading.Thread(target=windowless.keep_running, daemon=True)).start()
    until(lambda: (home / "pid").exists() and (home / "pid").read_text())
    run(["autostart", "off"])
    keeper.join(20)
    with pytest.raises(ProcessLookupError):
        os.kill(int((home / "pid").read_text()), 0)
    assert not keeper.is_alive()
    assert windows.log_file().read_text().endswith(" live --call --on-demand --input-device %USERNAME%\n")


@pytest.mark.parametrize("platform", ["win32"])
def test_on_windows_off_lets_the_command_tidy_up(home, monkeypatch):
    """Killing is made as blunt as it is on Windows. The command is a stand-in with something to put back."""
    script = """
import runpy, sys, time
from echocancel import cli
def run(_):
    try:
        print("changed", file=sys.stderr, flush=True)
        while True:
            time.sleep(0.01)
    finally:
        print("restored", file=sys.stderr)
cli.run, module, sys.argv = run, sys.argv[3], sys.argv[3:]
runpy.run_module(module, run_name="__main__")
"""
    program(python := home.parent / "bin/pythonw.exe", f"#!{sys.executable}{script}")
    monkeypatch.setattr(windowless, "sys", SimpleNamespace(executable=python))
    monkeypatch.setattr(subprocess.Popen, "terminate", subprocess.Popen.kill)
    run(["autostart", "on", "--make-default"])
    (keeper := threading.Thread(target=windowless.keep_running, daemon=True)).start()
    until(lambda: windows.log_file().exists() and windows.log_file().read_text())
    run(["autostart", "off"])
    keeper.join(20)
    assert windows.log_file().read_text().split() == ["changed", "restored"]
