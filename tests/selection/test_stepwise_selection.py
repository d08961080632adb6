"""Forward and backward selection, and the behavior that it shares with the search."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.scores import compute_primary_scores
from regdesk.cli.commands import run_command
from regdesk.common.progress import CancelledError, observe_progress
from regdesk.config.fit_config import FitConfig
from regdesk.core.stepwise_search import MIN_RIDGE_PENALTY, StepwiseSearch
from regdesk.pipeline.fit_status import collect_notices, format_validation_label
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.readers import read_dataframe
from regdesk.selection.inner_folds import build_inner_problem
from regdesk.selection.selector import create_pipeline
from tests.support.assertions import raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame
from tests.support.problems import assert_close, build_problem, get_fold_indices, sample_arrays

DIRECTIONS = ["forward", "backward"]
STRATEGIES = [*DIRECTIONS, "auto"]


def make_noise_frame(row_count, input_count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, input_count))).add_prefix("x")
    return frame.assign(y=rng.normal(size=row_count))


def make_sparse_signal_frame(row_count=150, input_count=8):
    frame = make_noise_frame(row_count, input_count)
    return frame.assign(y=frame.y + 3 * frame.x5 - 2 * frame.x1 + frame.x3)


def get_input_names(result):
    return {name for term in result.validated_path.terms for name in term.column_names}


@pytest.mark.parametrize("class_count", [0, 3])
@pytest.mark.parametrize("strategy", DIRECTIONS)
def test_each_step_matches_exhaustive_refit(strategy, class_count):
    x, y = sample_arrays((90, 10), class_count)
    w = np.random.default_rng(0).uniform(0.5, 2, 90)
    problem, w = build_problem(x, y, class_count, weights=w), w / w.mean()
    incidence = np.eye(7, dtype=bool)[[0, 1, 1, 1, 2, 3, 4, 5, 6, 0]]
    incidence[-1, 2] = True  # a product of two columns
    fold, targets = (
        get_fold_indices(problem),
        np.eye(3)[y.astype(int)] if class_count else y[:, None],
    )
    x = np.column_stack([np.ones(90), x / problem.split_statistics.term_std[-1]])

    def count_terms(input_mask):
        return (~(incidence & ~input_mask).any(axis=1)).sum()

    def compute_cv_error(input_mask, lam):
        terms, total = x[:, np.append(True, ~(incidence & ~input_mask).any(axis=1))], 0
        for held_out in np.arange(5)[:, None] == fold:
            weighted = terms[~held_out].T * w[~held_out]
            system = weighted @ terms[~held_out] + np.diag([0] + [lam] * count_terms(input_mask))
            coefficients = np.linalg.solve(system, weighted @ targets[~held_out])
            total += w[held_out] @ ((terms[held_out] @ coefficients - targets[held_out]) ** 2).sum(
                axis=1
            )
        return total

    steps = list(
        getattr(StepwiseSearch(problem, np.ones(10), incidence), f"iterate_{strategy}_steps")()
    )
    steps = [np.zeros(7, dtype=bool), *steps] if strategy == "forward" else steps
    residual_fraction = 1.0
    for before, after in pairwise(steps):
        lam = (count_terms(before) + 1) * residual_fraction + MIN_RIDGE_PENALTY
        options = before ^ np.eye(7, dtype=bool)[before == (strategy == "backward")]
        errors = [compute_cv_error(option, lam) for option in options]
        assert np.array_equal(after, options[np.argmin(errors)])
        residual_fraction = min(1, min(errors) / compute_cv_error(np.zeros(7, dtype=bool), 0))
    assert len(steps) == (8 if strategy == "forward" else 7)


@pytest.mark.parametrize("strategy", DIRECTIONS)
def test_true_inputs_are_selected_among_many(strategy):
    result = fit_frame(
        make_sparse_signal_frame(input_count=60).assign(copy=lambda f: f.x1),
        select=strategy,
        folds=4,
    )
    steps = result.validated_path.selection.steps
    three_inputs = next(step.config_overrides["features"] for step in steps if step.term_count == 3)
    assert {name.replace("copy", "x1") for name in three_inputs} == {"x1", "x3", "x5"}
    assert set(three_inputs) <= get_input_names(result)
    assert len(get_input_names(result)) <= 6
    if strategy == "forward":
        assert steps[0].label == "+ x5"
        assert len(steps) <= result.validated_path.selection.best_step_index + 11
    else:
        assert [step.term_count for step in steps[:7]] == [61, 55, 50, 45, 41, 40, 39]
        assert (steps[0].label, steps[-1].label[:2], steps[-1].term_count) == (
            "All columns",
            "− ",
            1,
        )


@pytest.mark.parametrize("target", ["price", "sold", "grade"])
def test_all_terms_of_a_column_enter_together(target):
    result = fit_frame(
        make_mixed_frame(), target, features=MIXED_FRAME_INPUTS, select="forward", folds=3, step=2
    )
    assert get_input_names(result) == {"size", "age", "colour"}
    assert (
        len(result.validated_path.terms) == result.validated_path.selection.steps[2].term_count == 7
    )


@pytest.mark.parametrize("strategy", DIRECTIONS)
def test_fold_selection_ignores_held_out_rows(strategy):
    frame = make_noise_frame(80, 12).assign(fold=np.arange(80) % 4)
    changed = frame.assign(y=frame.y.where(frame.fold > 0, 50 * frame.x7))

    def get_allowed_terms(frame):
        design = fit_frame(frame, select=strategy, fold_column="fold", step=5).design
        names = np.array([term.name for term in design.terms])
        return [names[row].tolist() for row in design.problem.allowed_term_mask]

    assert get_allowed_terms(changed)[0] == get_allowed_terms(frame)[0]
    assert get_allowed_terms(changed)[1:] != get_allowed_terms(frame)[1:]


@pytest.mark.parametrize(
    "options",
    [{"l1_ratio": 1}, *({"select": strategy} for strategy in STRATEGIES)],
    ids=["lasso", *STRATEGIES],
)
def test_selection_on_noise_has_no_validated_skill(options):
    results = [
        regdesk.fit(make_noise_frame(100, 200, seed), "y", folds=5, **options) for seed in range(6)
    ]
    assert np.mean([result.scores.validation["R²"] for result in results]) < 0.02


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_selected_config_reproduces_model(strategy):
    pipeline = create_pipeline(read_dataframe(make_mixed_frame(150)))
    config = FitConfig.parse_options(
        target="price",
        features=["size", "age", "colour", "member"],
        interactions=["size", "member"],
        penalty_factors={"member": 2, "size": 0.5},
        drop_incomplete=True,
        folds=3,
        select=strategy,
    )
    for step in range(len(pipeline.fit_model(config).validated_path.selection.steps)):
        result = pipeline.fit_model(config.replace_fields(step=step))
        selected_config = result.validated_path.selection.build_selected_config(
            result.config.replace_fields(lam=result.lam)
        )
        refit = create_pipeline(pipeline.table).fit_model(selected_config)
        assert refit.validated_path.selection is None
        assert refit.validated_path.terms == result.validated_path.terms
        assert_close(refit.slopes, result.slopes)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_changing_step_or_lambda_reuses_selection(strategy):
    pipeline = create_pipeline(read_dataframe(make_sparse_signal_frame()))
    config, stages = FitConfig(target="y", select=strategy), set()
    first = pipeline.fit_model(config.replace_fields(folds=3))
    with observe_progress(lambda progress: stages.add(progress.label)):
        second = pipeline.fit_model(config.replace_fields(folds=3, step=1, lam=5.0))
    assert stages == {"Fitting the path", "Solving"}
    assert (second.validated_path.selection.selected_step_index, second.lam) == (1, 5.0)
    assert second.validated_path.selection.steps == first.validated_path.selection.steps


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_step_error_score_and_preview_agree(strategy):
    result = fit_frame(make_noise_frame(60, 6), select=strategy, folds=4)
    selection = result.validated_path.selection
    displayed_error = compute_primary_scores(result)[0].validation ** 2
    assert selection.optimism.error > 0
    assert displayed_error == pytest.approx(selection.steps[selection.best_step_index].error)
    assert displayed_error == pytest.approx(
        compute_primary_scores(result.interpolate_preview(result.lam))[0].validation ** 2
    )
    unadjusted = result.validation_predictions.compute_weighted_mean(
        result.validation_predictions.row_errors
    )
    assert displayed_error == pytest.approx(unadjusted + selection.optimism.error)
    assert format_validation_label(result).endswith("repeated inside each")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_progress_is_monotonic_and_cancelled_run_restarts(strategy):
    pipeline = create_pipeline(read_dataframe(make_sparse_signal_frame()))
    config, fractions = FitConfig(target="y", select=strategy, folds=3), []

    def cancel_late(progress):
        fractions.append(progress.fraction or 0)
        if fractions[-1] > 0.6:
            raise CancelledError

    with pytest.raises(CancelledError), observe_progress(cancel_late):
        pipeline.fit_model(config)
    assert fractions == sorted(fractions)
    assert {"x1", "x3", "x5"} <= get_input_names(pipeline.fit_model(config))


def test_inner_folds_preserve_groups_and_time_order():
    frame = make_noise_frame(120, 2).assign(x0=np.random.default_rng(1).permutation(120) // 4)
    for role in ("group_column", "time_column"):
        result = fit_frame(frame, features=["x0", "x1"], folds=3, **{role: "x0"})
        inner = build_inner_problem(result.design, result.config, 1)
        units, partitions = inner.training_data.design_matrix.to_dense()[1], get_fold_indices(inner)
        assert len(inner.splits.validation_partitions) == 5
        for training_mask, held_out in zip(
            inner.splits.training_mask, inner.splits.validation_partitions, strict=False
        ):
            training_units, validation_units = (
                units[training_mask[partitions]],
                units[partitions == held_out],
            )
            assert not np.isin(validation_units, training_units).any()
            assert role == "group_column" or training_units.max() < validation_units.min()


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("role", ["fold_column", "group_column", "time_column"])
def test_two_groups_or_times_suffice(strategy, role):
    frame = make_sparse_signal_frame(input_count=6).assign(unit=np.arange(150) % 2, constant=1.0)
    result = regdesk.fit(
        frame, "y", features=frame.columns.drop("y"), select=strategy, **{role: "unit"}
    )
    assert result.scores.validation["R²"] > 0.85


def test_leave_one_out_is_replaced_by_k_fold():
    pipeline, config = (
        create_pipeline(read_dataframe(make_sparse_signal_frame())),
        FitConfig(target="y", folds="loo"),
    )
    assert format_validation_label(pipeline.fit_model(config)).startswith("leave-one-out")
    result = pipeline.fit_model(config.replace_fields(select="forward"))
    assert format_validation_label(result) == "10 folds, selection repeated inside each"
    assert collect_notices(result)[0].code == "leave_one_out_replaced"


def test_saved_model_requires_only_selected_columns():
    model = build_fitted_model(fit_frame(make_sparse_signal_frame(), select="forward", step=1))
    assert [schema.name for schema in model.column_schemas] == ["x1", "x5"]


@pytest.mark.parametrize(("direction", "is_binary"), [("forward", False), ("backward", True)])
def test_large_categories_are_ranked_as_single_candidates(direction, is_binary):
    frame, rng = make_noise_frame(6000, 2), np.random.default_rng(1)
    store_codes, noise_codes = (rng.permutation(6000) % count for count in (500, 600))
    frame["store"], frame["postcode"] = pd.Categorical(store_codes), pd.Categorical(noise_codes)
    frame["y"] += 2 * frame.x1 + rng.normal(size=500)[store_codes]
    frame["y"] = frame.y > 0 if is_binary else frame.y
    result = fit_frame(frame, select=direction, folds=2, lambdas=[10, 3], step=1 + is_binary)
    assert result.design.problem.is_sparse
    assert result.validated_path.input_names == {"x1", "store"}


def test_term_limit_and_unknown_step_raise():
    with raises_user_error("too_many_stepwise_terms", limit=1000):
        regdesk.fit(make_noise_frame(20, 1001), "y", select="backward")
    with raises_user_error("invalid_option", option_name="step", requirement="from 0 to 7"):
        regdesk.fit(make_sparse_signal_frame(), "y", select="forward", step=8)


def test_steps_appear_in_api_and_command_line(tmp_path, capsys):
    make_sparse_signal_frame().to_csv(path := tmp_path / "sparse.csv", index=False)
    steps = regdesk.fit(path, "y", select="forward", step=1).selection
    assert steps.label[:3].tolist() == ["+ x5", "+ x1", "+ x3"]
    assert steps.index[steps.chosen].tolist() == [1]
    assert regdesk.fit(path, "y").selection is None

    arguments = ["fit", str(path), "--target", "y", "--select", "forward", "--step", "1"]
    assert run_command([*arguments, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["selection"]["steps"] == steps.reset_index().to_dict("records")
    assert summary["cv"]["mean"] == pytest.approx(steps.cv_mean[1])
    assert run_command(arguments) == 0
    lines = capsys.readouterr().out.splitlines()
    assert next(line for line in lines if "+ x1" in line).endswith("chosen")
    assert summary["selection"]["note"] in lines
