"""Automatic decisions and rare outcomes on the command line, in the API and in the report."""

import json
import shlex

import pytest

import regdesk
from regdesk.analysis.headline_scores import compute_headline_scores, describe_rare_outcome
from regdesk.common.notices import OptionChange
from regdesk.export.fit_command import format_fit_command, format_option_change
from regdesk.pipeline.fit_status import collect_notices, describe_known_entity_score
from tests.export.report_reading import read_report_text
from tests.support.assertions import get_notice, get_notice_codes
from tests.support.datasets import load_dataset
from tests.support.decision_frames import make_entity_frame, make_rare_outcome_frame
from tests.support.frames import fit_frame


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"validation": "random"}, "add --validation random"),
        ({"keep_extremes": True, "scale": False}, "add --keep-extremes --no-scale"),
        ({"threshold": 0.05, "weights": None}, "add --threshold 0.05 and omit --weights"),
    ],
)
def test_option_change_is_formatted_as_flags(options, expected_text):
    assert format_option_change(OptionChange("", frozendict(options))) == expected_text


def test_entity_decision_is_in_every_output(run_regdesk, tmp_path):
    make_entity_frame().to_csv("table.csv", index=False)
    output = run_regdesk("fit", "table.csv", "--target", "y", "--out", "report.html")
    report_text = read_report_text(tmp_path / "report.html")
    assert "add --validation random" in output.stderr
    assert "add --validation random" in report_text
    score_text = describe_known_entity_score(fit_frame(make_entity_frame(), "y"))
    assert score_text in output.stdout
    assert report_text.index(score_text) < report_text.index("Verdict")
    summary = json.loads(run_regdesk("fit", "table.csv", "--target", "y", "--json").stdout)
    assert summary["option_changes"][0]["options"] == {"validation": "random"}


def test_api_notice_options_undo_the_decision():
    frame = make_entity_frame()
    notice = get_notice(regdesk.fit(frame, "y").notices, "grouped_by_entity")
    assert regdesk.fit(frame, "y", **notice.undo.options).validation == "10 folds"


def test_report_command_ignores_new_column(run_regdesk):
    frame = make_entity_frame()
    frame.to_csv("table.csv", index=False)
    result = regdesk.fit("table.csv", "y")
    frame.assign(leak=2 * frame.y).to_csv("table.csv", index=False)
    arguments = shlex.split(format_fit_command(result._result))[1:]
    summary = json.loads(run_regdesk(*arguments, "--json").stdout)
    assert summary["coefficients"] == pytest.approx(result.coefficients.to_dict())
    assert summary["cv"]["method"] == result.validation


def test_frequency_weights_are_reported_as_table_rows(run_regdesk):
    frame = load_dataset("datasets::UCBAdmissions")[["Admit", "Gender", "Dept", "Freq"]]
    frame.to_csv("table.csv", index=False)
    arguments = ("fit", "table.csv", "--target", "Admit", "--weights", "Freq")
    assert "4,526 observations in 24 rows" in run_regdesk(*arguments).stdout
    assert json.loads(run_regdesk(*arguments, "--json").stdout)["rows_used"] == 24
    influence = regdesk.fit(frame, "Admit", weights="Freq").diagnose().influence
    assert sorted(influence.index) == list(range(1, 25))


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_suggested_threshold_catches_the_rare_class(positive):
    frame = make_rare_outcome_frame()
    result = fit_frame(frame, "y", positive=positive)
    _, caught, cost = compute_headline_scores(result)
    assert result.config.threshold == 0.5
    assert caught.validation < 0.1
    assert cost.validation > 0.9
    change = get_notice(collect_notices(result), "threshold_suggested").undo
    model = regdesk.fit(frame, "y", positive=positive, **change.options)
    assert "threshold_suggested" not in get_notice_codes(model.notices)
    new_frame = make_rare_outcome_frame(seed=1)
    flagged_fractions = new_frame.assign(flag=model.predict(new_frame) == "yes").groupby("y").flag
    assert flagged_fractions.mean()["yes"] - flagged_fractions.mean()["no"] > 0.3


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_is_suggested_without_signal(seed):
    notices = regdesk.fit(make_rare_outcome_frame(slope=0, seed=seed), "y").notices
    assert "threshold_suggested" not in get_notice_codes(notices)


def test_rare_outcome_summary_and_report_lead_with_auc(run_regdesk, tmp_path):
    frame = make_rare_outcome_frame()
    frame.to_csv("table.csv", index=False)
    outputs = ("--out", "report.html", "--out", "model.xlsx")
    stdout = run_regdesk("fit", "table.csv", "--target", "y", *outputs).stdout
    for text in (stdout, read_report_text(tmp_path / "report.html")):
        assert describe_rare_outcome(fit_frame(frame, "y")) in text
        assert text.index("AUC") < text.index("Caught") < text.index("Accuracy")
