import os
from contextlib import ExitStack

import pytest

from harness.lab import Lab

# Much of the suite's time goes to starting the provider, which is quicker with less garbage collection.
os.environ["GOGC"] = "400"

# These mostly wait for Terraform. They go first, so that the run does not end with one worker in a long test.
LONGEST = [
    "test_provider",
    "test_migrate",
    "test_rare_signals",
    "test_migration_guards",
    "test_targets",
    "test_differential",
    "test_explorer",
    "test_night",
]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*LONGEST, item.path.stem].index(item.path.stem))


@pytest.fixture
def start():
    """Starts labs that the test may change."""
    with ExitStack() as stack:
        yield lambda scenario, is_quick=True: stack.enter_context(Lab(scenario, is_quick=is_quick))
