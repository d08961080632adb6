import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The directory of public data sets with published results, which we cannot redistribute."""
    reference_directory = os.environ.get("REGDESK_REFERENCE")
    if not reference_directory:
        pytest.skip("REGDESK_REFERENCE is not set")
    return Path(reference_directory)
