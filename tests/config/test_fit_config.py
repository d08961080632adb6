"""Parsing, validation and remapping of fit options."""

import pickle
from dataclasses import fields

import numpy as np
import pytest

from regdesk.common.errors import InvalidOptionError
from regdesk.config.column_remapping import remap_columns, replace_target
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import SolverConfig
from tests.support.assertions import raises_user_error


@pytest.mark.parametrize(
    ("option_name", "value", "reported_value"),
    [
        ("test_fraction", 1.5, 1.5),
        ("degrees", {"x": 99}, 99),
        ("lambdas", [1, -2], -2),
        ("folds", "many", "many"),
        ("degree", 2.5, 2.5),
        ("degrees", {1: 2}, {1: 2}),
        ("features", object, object),
    ],
)
def test_invalid_value_is_reported_with_its_option(option_name, value, reported_value):
    with raises_user_error("invalid_option", option_name=option_name, value=reported_value):
        FitConfig.parse_options(target="y", **{option_name: value})


def test_unknown_option_suggests_closest_name():
    with raises_user_error("name_not_found", category="option", suggestion="degree"):
        FitConfig.parse_options(target="y", degre=2)


def test_conflict_message_substitutes_option_labels():
    with raises_user_error("conflicting_options") as error:
        FitConfig.parse_options(target="y", group_column="g", time_column="t")
    message = error.value.format_message({"group_column": "Groups", "time_column": "Time"})
    assert message.startswith("Groups and Time ")


def test_option_error_survives_pickling():
    error = InvalidOptionError("seed", "at least 0", -1)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.code, copy.details) == (str(error), error.code, error.details)


def test_equal_configs_have_equal_hashes():
    parsed = FitConfig.parse_options(target="y", degrees={"x": np.int64(2)}, logs="x")
    built = FitConfig(target="y", logs=("x",)).replace_fields(degrees={"x": 2})
    assert len({parsed, built}) == 1


def test_path_key_and_solver_config_cover_every_field():
    stage_configs = [*FitConfig(target="y").path_key, SolverConfig()]
    field_names = [field.name for config in stage_configs for field in fields(config)]
    assert sorted(field_names) == sorted(field.name for field in fields(FitConfig))


def test_remapping_renames_roles_and_term_keys():
    config = FitConfig.parse_options(
        target="y", offset="o", logs="x", penalty_factors={"log(x)^2*colour=red": 2}
    )
    column_types = {"y": "number", "base": "number", "size": "number", "colour": "category"}
    remapped = remap_columns(config, {"o": "base", "x": "size"}, column_types)
    assert (remapped.offset, remapped.logs) == ("base", ("size",))
    assert remapped.penalty_factors == {"log(size)^2*colour=red": 2}


def test_new_target_resets_its_roles_and_keeps_folds():
    config = FitConfig(target="y", weights="w", offset="o", log_target=True, folds=3)
    assert replace_target(config, "w") == FitConfig(target="w", folds=3)
