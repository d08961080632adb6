"""Peak memory, and the absence of reference cycles."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

from regdesk.common import concurrency
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from tests.support.problems import build_problem, sample_arrays


@pytest.mark.parametrize("class_count", [0, 2])
def test_ten_folds_allocate_fraction_of_data_size(monkeypatch, class_count):
    monkeypatch.setattr(concurrency, "WORKER_COUNT", 2)
    problem = build_problem(*sample_arrays((200_000, 20), class_count), class_count, fold_count=10)
    tracemalloc.start()
    try:
        PathFitter(problem, Penalty(np.ones(20))).fit_path(np.array([10.0]))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 0.4 * 8 * problem.training_data.element_count


@pytest.mark.parametrize("class_count", [0, 2])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_fitter_is_freed_without_garbage_collector(shape, l1_ratio, class_count):
    x, y = sample_arrays(shape, class_count)
    gc.disable()
    try:
        fitter = PathFitter(
            build_problem(x, y, class_count, 2), Penalty(np.ones(x.shape[1]), l1_ratio)
        )
        fitter.fit_path(np.geomspace(10, 1, 12))
        assert fitter.unpenalized_fitter.unpenalized_fitter is fitter.unpenalized_fitter
        data_reference = weakref.ref(fitter.problem.training_data)
        del fitter
        assert data_reference() is None
    finally:
        gc.enable()
