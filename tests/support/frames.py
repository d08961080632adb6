"""Seeded tables for tests of the pipeline."""

import numpy as np
import pandas as pd

from regdesk.config.fit_config import FitConfig
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline
from tests.support.problems import sample_arrays


def make_numeric_frame(shape="tall", classes=0, seed=0):
    """Return inputs x0, x1, … and a target y."""
    x, y = sample_arrays(shape, classes, seed)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def make_mixed_frame(count=300, seed=0):
    """Return numbers, categories, dates and missing values, with a target for each family."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.lognormal(3, 0.5, count),
            "age": rng.uniform(0, 60, count),
            "colour": rng.choice(["red", "green", "blue"], count, p=[0.5, 0.3, 0.2]),
            "member": rng.choice(["yes", "no"], count),
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 730, count), "D"),
        }
    )
    signal = 0.08 * frame["size"] - 0.03 * frame.age + (frame.colour == "red") - 1.3
    frame.loc[rng.random(count) < 0.1, "age"] = np.nan
    frame.loc[rng.random(count) < 0.05, "colour"] = None
    return frame.assign(
        price=np.exp(3 + 0.2 * signal + rng.normal(0, 0.1, count)),
        sold=np.where(rng.logistic(size=count) < signal, "yes", "no"),
        grade=pd.cut(signal + rng.normal(size=count), [-99, -0.5, 0.7, 99], labels=list("ABC")),
    )


MIXED_FRAME_INPUTS = ["size", "age", "colour", "member", "day"]


def fit_frame(frame, target="y", **options):
    """Return the pipeline's result, which the window and the exports read."""
    return create_pipeline(read_dataframe(frame)).fit_model(
        FitConfig.parse_options(target=target, **options)
    )


def make_store_frame(day_count=150):
    """Return shuffled daily sales of three stores, with a weekly cycle and a price effect."""
    generator = np.random.default_rng(0)
    days, stores = np.divmod(generator.permutation(3 * day_count), 3)
    price = generator.uniform(1, 2, len(days)).round(2)
    cycle = np.array([0, 2, 4, 6, 15, 30, 20])[days % 7]
    return pd.DataFrame(
        {
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "store": np.array(["north", "south", "west"])[stores],
            "price": price,
            "sales": 50 + 20 * stores + cycle - 5 * price + generator.normal(size=len(days)),
        }
    )
