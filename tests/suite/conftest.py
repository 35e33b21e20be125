from contextlib import ExitStack

import pytest

from harness.lab import Lab


@pytest.fixture
def start():
    """Starts labs that the test may change."""
    with ExitStack() as stack:
        yield lambda scenario: stack.enter_context(Lab(scenario))
