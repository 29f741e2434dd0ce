import os
from importlib import import_module
from importlib.util import find_spec

import pytest

MODULES = {"pipecat": "pipecat", "livekit": "livekit.agents"}


def bots_of(framework):
    if not (find_spec(framework) and find_spec(MODULES[framework])):
        missing = pytest.fail if os.environ.get("ECHOCANCEL_REQUIRE_AUDIO") else pytest.skip
        missing(f'pip install ".[{framework}]"')
    return import_module(f"tests.integrations.{framework}_bot")


@pytest.fixture(params=MODULES)
def bots(request):
    return bots_of(request.param)


@pytest.fixture
def livekit():
    return bots_of("livekit")


@pytest.fixture
def pipecat():
    return bots_of("pipecat")
