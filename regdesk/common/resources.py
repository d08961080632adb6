"""Paths of the files that ship with RegDesk, and the example data sets."""

from pathlib import Path
from typing import NamedTuple

# A wheel or a bundle has the files inside the package. A checkout has them beside it, where
# `importlib.resources` cannot reach them.
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
if (_PACKAGE_DIRECTORY / "_resources").is_dir():
    RESOURCE_DIRECTORY = _PACKAGE_DIRECTORY / "_resources"
    MANUAL_DIRECTORY = _PACKAGE_DIRECTORY / "_guide"
else:
    RESOURCE_DIRECTORY = _PACKAGE_DIRECTORY.parent / "resources"
    MANUAL_DIRECTORY = _PACKAGE_DIRECTORY.parent / "docs"

# Exists only in a bundle, which is the only distribution that includes third-party libraries.
THIRD_PARTY_NOTICES_PATH = RESOURCE_DIRECTORY / "third-party-notices.txt"


class ExampleDataset(NamedTuple):
    name: str
    title: str
    description: str
    fit_options: dict[str, object]  # the initial options when the example is opened

    @property
    def path(self) -> Path:
        return RESOURCE_DIRECTORY / "examples" / f"{self.name}.csv"


EXAMPLE_DATASETS = frozendict(
    {
        example.name: example
        for example in (
            ExampleDataset(
                "houses",
                "House prices",
                "Many inputs that overlap: see the penalty steady their coefficients.",
                {"target": "price"},
            ),
            ExampleDataset(
                "churn",
                "Customer churn",
                "A yes-or-no outcome, from numbers, categories and gaps.",
                {"target": "churned"},
            ),
            ExampleDataset(
                "claims",
                "Insurance claims",
                "Counts over unequal periods: a Poisson model with an exposure.",
                {"target": "claims", "model": "poisson", "exposure": "years_insured"},
            ),
            ExampleDataset(
                "curve",
                "A noisy curve",
                "A degree-12 polynomial: drag λ left to over-fit, right to under-fit.",
                {"target": "y", "degree": 12},
            ),
            ExampleDataset(
                "boundary",
                "A curved boundary",
                "Two classes that no straight line divides: watch the boundary bend.",
                {"target": "passed", "degree": 6, "interactions": True},
            ),
        )
    }
)
