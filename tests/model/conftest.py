import pytest

from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from regdesk.model.batch_scoring import score_file
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.readers import read_file
from regdesk.selection.selector import create_pipeline


@pytest.fixture
def score_rows(tmp_path):
    """A function that scores CSV text or a DataFrame through a file."""

    def write_and_score(model, rows, **read_options):
        path = tmp_path / "new.csv"
        text = rows if isinstance(rows, str) else rows.to_csv(index=False)
        path.write_text(text, "utf-8", newline="")
        return score_file(model, path, ReadOptions(**read_options))

    return write_and_score


@pytest.fixture
def train_model(tmp_path):
    """A function that fits CSV lines without a penalty, so a prediction reveals its parsed row."""

    def write_and_fit(lines, target="y", read_options=DEFAULT_READ_OPTIONS, **fit_options):
        path = tmp_path / "training.csv"
        path.write_text("\n".join(lines), "utf-8")
        config = FitConfig.parse_options(target=target, lam=0, folds=2, **fit_options)
        return build_fitted_model(create_pipeline(read_file(path, read_options)).fit_model(config))

    return write_and_fit


@pytest.fixture
def doubling_model(train_model):
    """y = 2x."""
    return train_model(["x,y", *(f"{x}.5,{2 * x + 1}" for x in range(20))])
