"""Version 2 files from before any optional field was added. They must not be regenerated."""

import numpy as np

import regdesk
from regdesk.config.fit_config import FitConfig
from regdesk.storage.model_file import read_model
from regdesk.storage.project import PinnedModel
from regdesk.storage.project_file import read_project
from tests.compatibility.paths import VERSION_2_DIRECTORY

MODEL_PATH = VERSION_2_DIRECTORY / "model.json"
PROJECT_PATH = VERSION_2_DIRECTORY / "project.regdesk"
EXPECTED_CONFIG = FitConfig(target="y", offset="base", degree=2, lam=1.0, folds=2)
EXPECTED_PREDICTIONS = [1.1929305291171515, 2.2006671778071443, 1.9875854330146954]


def test_model_predicts_recorded_values():
    assert read_model(MODEL_PATH).config == EXPECTED_CONFIG
    rows = regdesk.read_table(PROJECT_PATH).frame.head(3)
    predictions = regdesk.load_model(MODEL_PATH).predict(rows)
    np.testing.assert_allclose(predictions, EXPECTED_PREDICTIONS, rtol=1e-9)


def test_project_loads_settings_and_notice_codes():
    project = read_project(PROJECT_PATH)
    lasso_config = EXPECTED_CONFIG.replace_fields(l1_ratio=1.0)
    assert project.config == EXPECTED_CONFIG
    assert project.pinned_models == (PinnedModel("Lasso", lasso_config),)
    assert [notice.code for notice in project.table.notices] == ["rows_skipped"]
