import pytest

from regdesk.common.concurrency import limit_blas_threads


@pytest.fixture(autouse=True)
def single_threaded_blas():
    """Match the pipeline, which limits BLAS to one thread."""
    with limit_blas_threads():
        yield
