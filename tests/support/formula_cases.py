"""Formulas with their values, worked out by hand, which NumPy and every export must give."""

import math

import numpy as np
import pandas as pd

from regdesk.config.fit_config import FitConfig
from regdesk.features.recipe import prepare_table
from regdesk.table.table import Table

FORMULA_FRAME = pd.DataFrame(
    {
        "a": [7.0, 2.5, np.nan, -2.5],
        "b": [2.0, 0.0, 1.0, 4.0],
        "Lot Area": [1.005, 1250.0, 0.0, 90210.0],
        "sold": pd.to_datetime(
            ["2024-02-29 07:00", "2023-12-31 23:59", None, "1969-07-20 00:00"]
        ).as_unit("us"),
        "town": pd.Categorical(["North End", "Évry", None, "NAmes"]),
        "member": pd.Categorical(["Y", "N", "Y", None]),
    }
)
FORMULA_CASES = {
    "a / b": [3.5, None, None, -0.625],
    "=A + [lot area] * 2 - 1": [8.01, 2501.5, None, 180416.5],
    "1 / (1 / b)": [2, None, 1, 4],
    "(b > 0) / ((b > 0) + (b >= 1))": [0.5, None, 0.5, 0.5],
    "-b ^ 2 + 2 ^ 3 ^ 2 - -1": [509, 513, 512, 497],
    "a ^ 0 + 0 ^ b": [1, 2, None, 1],
    "a ^ (1 / 3)": [7 ** (1 / 3), 2.5 ** (1 / 3), None, None],
    "is_missing(b ^ -1) + 2 * is_missing(exp(b * 200))": [0, 1, 0, 2],
    "log(b) + ln(1) + log10(100)": [math.log(2) + 2, None, 2, math.log(4) + 2],
    "sqrt(a) + abs(-b)": [7**0.5 + 2, 2.5**0.5, None, None],
    "round(a)": [7, 3, None, -3],
    "round([Lot Area], 2) + round([Lot Area], -2)": [1.01, 2550, 0, 180410],
    "min(a, b, 3) + 10 * max(a, b)": [72, 25, None, 37.5],
    "if(b = 0, -1, a / b)": [3.5, -1, None, -0.625],
    'if(a > 0, b, "")': [2, 0, None, None],
    "coalesce(a / b, a, 9)": [3.5, 2.5, 9, -0.625],
    "a > 0 or b > 0": [1, 1, None, 1],
    "a > 0 and not b <= 0": [1, 0, None, 0],
    "(a != 7) + (b < 1)": [0, 2, None, 1],
    "year(sold) * 100 + month(sold)": [202402, 202312, None, 196907],
    "day(sold) + weekday(sold) / 10": [29.4, 31.7, None, 20.7],
    "hour(sold) + day(sold + 1) / 100": [7.01, 23.01, None, 0.21],
    'max(sold, "2024-01-01") - "2024-01-01"': [59 + 7 / 24, 0, None, 0],
    'sold >= "2024-02-29 07:00"': [1, 0, None, 0],
    'town = " north  END"': [1, 0, None, 0],
    'town != "évry"': [1, 0, None, 1],
    'member = "yes"': [1, 0, 1, None],
    "left(town) = member": [0, 0, None, None],
    'contains(town, "é") + 2 * contains(town, "END") + contains(town, "*")': [2, 1, None, 0],
    "left(town, 2)": ["No", "Év", None, "NA"],
    "right([Lot Area], 3)": ["005", "250", "0", "210"],
    'concat(member, "\'s ", b, right(town, 20))': ["Y's 2North End", "N's 0Évry", None, None],
    'if(a > 3, "high", coalesce(member, "none"))': ["high", "N", None, "none"],
}


def compute_formula_column(formula):
    config = FitConfig(target="", derive=frozendict(result=formula))
    return prepare_table(Table(FORMULA_FRAME), config).frame["result"]
