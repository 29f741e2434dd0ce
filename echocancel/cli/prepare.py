"""`echocancel prepare`"""

from typing import Annotated

from typer import Option

from .terminal import say


def prepare(
    filters: Annotated[
        list[str] | None, Option("--filter", metavar="NAME", help="Also this filter, such as tlms. Repeatable.")
    ] = None,
) -> None:
    """Compile now, so that later runs start at once, on other processors of this family too."""
    from ..preparation import prepare as compile_engine

    compile_engine(*filters or ())
    say("Ready.")
