"""`echocancel check`"""

from typing import Annotated

from typer import Exit, Option

from .terminal import progress, say, tell


def check(
    input_device: Annotated[str | None, Option(metavar="D", help="The mic: a number or part of a name.")] = None,
    output_device: Annotated[str | None, Option(metavar="D", help="The loudspeaker.")] = None,
    rate: Annotated[int | None, Option(metavar="HZ", help="Open the devices at this rate, not their own.")] = None,
) -> None:
    """Play speech for ten seconds, and say whether this computer is ready for a call. No audio is kept."""
    from ..selftest.probe import SECONDS
    from ..selftest.trial import Trial
    from ..selftest.verdict import judge

    trial = Trial(input_device=input_device, output_device=output_device, device_rate=rate)
    tell(f"Playing speech for {SECONDS} s. Please keep quiet.")
    with progress("Listening", SECONDS) as advance:
        heard = trial.run(advance)
    verdict, mic, speaker = judge(heard), trial.devices["mic"], trial.devices["speaker"]
    _row("good", "Devices", f"The mic is {mic}, and the loudspeaker is {speaker}, at {heard.rate} Hz.")
    for finding in verdict.findings:
        _row(finding.grade.name.lower(), finding.topic, finding.text)
    say("")
    say("Ready." if verdict.is_ready else "Not ready.")
    say(f"Next: {verdict.next_step}")
    if not verdict.is_ready:
        raise Exit(1)


def _row(grade: str, topic: str, text: str) -> None:
    say(f"{grade:9}{topic:12}{text}")
