"""Conversion of results to JSON snapshots, and comparison of snapshots."""

import json
import math
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

RELATIVE_TOLERANCE = 1e-9
SIGNIFICANT_DIGITS = 12
MAX_UNTHINNED_LENGTH = 40
STRIDE = 7


def create_snapshot(value):
    """Convert `value` to JSON types. Non-finite floats become strings such as "nan"."""
    if isinstance(value, pd.DataFrame):
        return {
            "index_names": list(value.index.names),
            "index": create_snapshot(value.index),
            "column_names": [str(name) for name in value.columns],
            "columns": {str(name): create_snapshot(value[name].tolist()) for name in value},
        }
    if isinstance(value, pd.Series):
        return {"index": create_snapshot(value.index), "values": create_snapshot(value.tolist())}
    if isinstance(value, pd.MultiIndex):
        return create_snapshot([" / ".join(map(str, key)) for key in value])
    if isinstance(value, pd.Index | np.ndarray | np.generic):
        return create_snapshot(value.tolist())
    if isinstance(value, dict):
        return {str(key): create_snapshot(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return thin_array([create_snapshot(item) for item in value])
    if isinstance(value, float):
        return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    raise TypeError(f"Cannot create a snapshot of type {type(value).__name__}: {value!r}")


def thin_array(items):
    """Sample a long array at STRIDE, with aggregates that depend on the omitted items too."""
    if len(items) <= MAX_UNTHINNED_LENGTH:
        return items
    thinned = {"length": len(items), "sample": items[::STRIDE]}
    if floats := [item for item in items if isinstance(item, float)]:
        thinned["l1_norm"] = create_snapshot(math.fsum(map(abs, floats)))
    if exact_items := [item for item in items if not isinstance(item, float)]:
        thinned["crc32"] = zlib.crc32(json.dumps(exact_items).encode())
    return thinned


def find_differences(actual, expected, path="$", scale=None):
    """Yield one message for each mismatch between two snapshots.

    A float may differ by RELATIVE_TOLERANCE times `scale`: the largest magnitude in the expected
    array that contains it, or its own magnitude outside an array. All other values must be equal.
    """
    if isinstance(actual, dict) and isinstance(expected, dict):
        if missing_keys := sorted(expected.keys() - actual.keys()):
            yield f"{path}: missing keys {missing_keys}"
        if unexpected_keys := sorted(actual.keys() - expected.keys()):
            yield f"{path}: unexpected keys {unexpected_keys}"
        for key in expected:
            if key in actual:
                yield from find_differences(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(actual, list) and isinstance(expected, list):
        if len(actual) != len(expected):
            yield f"{path}: expected length {len(expected)}, got {len(actual)}"
            return
        scale = max((abs(item) for item in expected if isinstance(item, float)), default=0.0)
        for index, item in enumerate(expected):
            yield from find_differences(actual[index], item, f"{path}[{index}]", scale)
    elif isinstance(expected, float) and type(actual) in (int, float):
        tolerance = RELATIVE_TOLERANCE * (abs(expected) if scale is None else scale)
        if not abs(actual - expected) <= tolerance:
            yield f"{path}: expected {expected!r} within {tolerance:.3g}, got {actual!r}"
    elif actual != expected:
        yield f"{path}: expected {expected!r}, got {actual!r}"


def assert_matches_snapshot(value, expected):
    differences = list(find_differences(create_snapshot(value), expected))
    if differences:
        raise AssertionError("\n".join([f"{len(differences)} differences:", *differences[:20]]))


def read_json(path: Path):
    return json.loads(path.read_text(encoding="utf-8"))


def write_snapshots(path: Path, values):
    """Write one line for each entry of `values`, so that a diff identifies the changed cases."""
    lines = [
        f'"{name}":{json.dumps(create_snapshot(value), separators=(",", ":"), allow_nan=False)}'
        for name, value in values.items()
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
