from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import pytest

pytest.register_assert_rewrite(f"{__package__}.served_hermes")

from .served_hermes import Hermes  # noqa: E402


@pytest.fixture(scope="module")
def hermes(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Hermes]:
    """One server for those of a file's tests that leave its settings alone."""
    with closing(Hermes(tmp_path_factory.mktemp("shared"))) as server:
        yield server.start()


@pytest.fixture
def project(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Hermes]]:
    """Makes a server that has yet to be started. Keywords are laid over its config."""
    with ExitStack() as servers:

        def make(**config: Any) -> Hermes:
            return servers.enter_context(closing(Hermes(tmp_path_factory.mktemp("own"), **config)))

        yield make
