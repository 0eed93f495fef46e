"""The base classes of all styles, alone and together."""

import itertools
from abc import ABC

import pytest

from hermes import Plugin
from hermes.plugins import base
from hermes.testing import load

# isort: split
# These exist once the kit is imported.
import hermes_agent
from astrbot.core.memory import BaseMemory
from astrbot.core.plugin import BasePlugin

BASES = [Plugin, base.BasePlugin, hermes_agent.Plugin, BasePlugin, BaseMemory]
CHOICES = [*itertools.permutations(BASES, 1), *itertools.permutations([*BASES, ABC], 2)]


@pytest.mark.parametrize("bases", CHOICES)
def test_any_bases_go_together_and_their_methods_may_be_awaited(bases):
    steps = []

    class Demo(*bases):
        async def initialize(self):
            await super().initialize()
            steps.append(self.config["url"])

        async def shutdown(self):
            await super().shutdown()
            steps.append("shut down")

        def store(self, session_id, messages): ...
        def retrieve(self, session_id): ...

    with load(Demo, {"url": "here"}) as plugin:
        assert plugin.provides == (["memory"] if BaseMemory in bases else [])
    assert steps == ["here", "shut down"]
