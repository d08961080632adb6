"""RegDesk: regularised linear and logistic regression, tuned by validation.

The API is imported lazily, so that the window appears before NumPy and pandas are loaded.
"""

from regdesk.common.errors import PredictionWarning, UserError
from regdesk.common.version import VERSION
lazy from regdesk.api import FitResult, Predictor, fit, load_model, read_table

__version__ = VERSION
__all__ = [
    "FitResult",
    "PredictionWarning",
    "Predictor",
    "UserError",
    "fit",
    "load_model",
    "read_table",
]
