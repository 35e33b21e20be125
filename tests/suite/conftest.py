import os
from contextlib import ExitStack

import pytest

from harness.lab import Lab

# Most of the suite's time goes to starting Terraform and its provider, which is quicker with less garbage collection.
os.environ["GOGC"] = "400"


@pytest.fixture
def start():
    """Starts labs that the test may change."""
    with ExitStack() as stack:
        yield lambda scenario: stack.enter_context(Lab(scenario))
