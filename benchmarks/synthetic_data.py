"""Reproducible synthetic tables and files for the benchmarks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

CSV_COLUMN_COUNT = 30
MAX_DISTINCT_CSV_ROW_COUNT = 50_000  # larger files repeat their numbers, to be quicker to write


class Shape(NamedTuple):
    row_count: int
    input_count: int
    class_count: int = 0  # only for more than two classes

    def __str__(self) -> str:
        classes = f", {self.class_count} classes" if self.class_count else ""
        return f"{self.row_count:,} × {self.input_count:,}{classes}"


def parse_shape(text: str) -> Shape:
    """Parse ROWSxINPUTS or ROWSxINPUTSxCLASSES, such as "500x20"."""
    return Shape(*map(int, text.split("x")))


def scale_row_count(row_count: int, scale: float) -> int:
    return max(round(row_count * scale), min(row_count, 300))


def generate_frame(row_count: int, input_count: int, is_logistic: bool = False) -> pd.DataFrame:
    """Return inputs x0, x1, … and a target y that depends on at most 20 of them.

    The inputs have mixed scales, and adjacent ones have a correlation of 0.6.
    """
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(row_count, input_count))
    for index in range(1, input_count):
        latent[:, index] = 0.6 * latent[:, index - 1] + 0.8 * latent[:, index]
    informative_indices = rng.choice(input_count, min(input_count // 2, 20), replace=False)
    signal = latent[:, informative_indices] @ rng.normal(size=len(informative_indices))
    signal *= 2 / signal.std()
    inputs = latent * 10.0 ** rng.uniform(-2, 2, input_count) + rng.normal(size=input_count)
    response = signal + (rng.logistic if is_logistic else rng.normal)(size=row_count)
    target = (response > 0).astype(float) if is_logistic else response
    return pd.DataFrame(inputs).add_prefix("x").assign(y=target)


def generate_multiclass_frame(row_count: int, input_count: int, class_count: int) -> pd.DataFrame:
    """Return the inputs of `generate_frame`, and class indices y drawn from a softmax model.

    The classes have unequal frequencies, and each depends on about half of the inputs.
    """
    inputs = generate_frame(row_count, input_count).drop(columns="y")
    rng = np.random.default_rng(1)
    shape = input_count, class_count
    slopes = rng.normal(size=shape) * (rng.random(shape) < 0.5)
    scores = ((inputs - inputs.mean()) / inputs.std()).to_numpy() @ slopes
    scores = scores * (1.5 / scores.std()) + rng.normal(scale=0.5, size=class_count)
    return inputs.assign(y=(scores + rng.gumbel(size=scores.shape)).argmax(axis=1))


def generate_feature_frame(
    row_count: int,
    input_count: int,
    *,
    class_count: int = 0,
    minority_fraction: float | None = None,
    level_count: int = 0,
    shared_weight: float = 0.0,
) -> pd.DataFrame:
    """Return a frame as `generate_frame` does, with inputs of unit variance.

    Args:
        class_count: If not 0, y is binned into this many classes.
        minority_fraction: The fraction of rows in the second of two classes.
        level_count: If not 0, a categorical input with this many levels is added.
        shared_weight: The weight of x0 in every input, which makes them collinear.
    """
    frame = generate_frame(row_count, input_count)
    target = frame.pop("y")
    inputs = (frame / frame.std(ddof=0)).to_numpy()
    frame = pd.DataFrame(inputs * (1 - shared_weight) + inputs[:, :1] * shared_weight)
    frame = frame.add_prefix("x").assign(y=target)
    rng = np.random.default_rng(1)
    if level_count:
        codes = rng.integers(level_count, size=row_count)
        levels = [f"L{code}" for code in range(level_count)]
        frame["level"] = pd.Categorical.from_codes(codes, levels)
        frame["y"] += rng.normal(size=level_count)[codes]
    if class_count:
        quantiles = [0, 1 - minority_fraction, 1] if minority_fraction else class_count
        labels = list("ABCDEFGHIJ"[:class_count])
        frame["y"] = pd.qcut(frame.y + rng.normal(size=row_count), quantiles, labels)
    return frame


def generate_nonlinear_frame(row_count: int, input_count: int) -> pd.DataFrame:
    """Return independent inputs and a target y with a sine term and an interaction."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, input_count))).add_prefix("x")
    signal = np.sin(2 * frame.x0) + frame.x1 * frame.x2 + frame.x3
    return frame.assign(y=signal + rng.normal(size=row_count))


def write_styled_csv(path: Path, style: str, row_count: int) -> None:
    """Write numbers with four decimals. `style` is "clean", "european" or "mixed".

    In the mixed style, the first four columns are an identifier, a date, a label and a price.
    """
    shape = min(row_count, MAX_DISTINCT_CSV_ROW_COUNT), CSV_COLUMN_COUNT
    numbers = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 5e3, CSV_COLUMN_COUNT)
    if style == "mixed":
        numbers = numbers[:, 4:]
    delimiter, number_format = (";", ",.4f") if style == "european" else (",", ".4f")
    lines = [
        delimiter.join(format(number, number_format) for number in row) for row in numbers.tolist()
    ]
    if style == "european":
        swap_separators = str.maketrans(".,", ",.")
        lines = [line.translate(swap_separators) for line in lines]
    with path.open("w") as file:
        print(*(f"x{index}" for index in range(CSV_COLUMN_COUNT)), sep=delimiter, file=file)
        for row_index in range(row_count):
            prefix = _format_text_fields(row_index) if style == "mixed" else ""
            file.write(f"{prefix}{lines[row_index % len(lines)]}\n")


def _format_text_fields(index: int) -> str:
    date = f"{index % 28 + 1}/{index % 12 + 1}/{2000 + index % 25} {index % 23}:{index % 59:02}"
    return f'C-{index:07},{date},shop {"ABCDE"[index % 5]},"${index * 0.37:,.2f}",'
