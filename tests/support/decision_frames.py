"""Seeded tables on which RegDesk makes an automatic decision or a suggestion."""

import numpy as np
import pandas as pd


def make_entity_frame():
    """Forty patients with five rows each, whose target is mostly the patient's own level."""
    generator = np.random.default_rng(0)
    patient_indices = np.repeat(np.arange(40), 5)
    frame = pd.DataFrame(generator.normal(size=(200, 3)), columns=["a", "b", "c"])
    frame["y"] = frame.a + 3 * generator.normal(size=40)[patient_indices]
    return frame.assign(patient_id=[f"P{index:03}" for index in patient_indices])


def make_rare_outcome_frame(slope=1.0, seed=0):
    """A target whose class "yes" has about 5% of the rows."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(2000, 2)), columns=["a", "b"])
    is_positive = generator.logistic(size=2000) + slope * frame.a > 3.3
    return frame.assign(y=np.where(is_positive, "yes", "no"))
