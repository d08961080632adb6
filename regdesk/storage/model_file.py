"""Reading and writing model files."""

from pathlib import Path

import msgspec

from regdesk.core.families.classification import MultinomialFamily
from regdesk.core.families.registry import create_family
from regdesk.model.fitted_model import FittedModel
from regdesk.storage.conversion import decode_record, encode_record
from regdesk.storage.file_validation import (
    check_family_name,
    check_integrity,
    guard_file_read,
    treat_errors_as_corruption,
)
from regdesk.storage.model_validation import validate_model
from regdesk.storage.schema_v2 import ModelV2
from regdesk.storage.versions import FORMAT_VERSION, read_current_record
lazy from regdesk.pipeline.fit_status import collect_fit_notices
lazy from regdesk.pipeline.model_builder import build_fitted_model
lazy from regdesk.pipeline.model_fit import ModelFit

MAX_MODEL_FILE_BYTES = 500_000_000


def encode_model_json(result: ModelFit) -> bytes:
    """Return the model file for `result`, without the notices that quote the table's cells."""
    notices = tuple(notice.text for notice in collect_fit_notices(result))
    return encode_fitted_model(msgspec.structs.replace(build_fitted_model(result), notices=notices))


def encode_fitted_model(model: FittedModel) -> bytes:
    record = encode_record(
        model,
        format="regdesk-model",
        version=FORMAT_VERSION,
        family=model.family.name,
        family_parameters=model.family.parameters,
    )
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def read_model(path: Path) -> FittedModel:
    with guard_file_read(path, "model", MAX_MODEL_FILE_BYTES):
        content = path.read_bytes()
        record: ModelV2 = read_current_record(
            path, "model", lambda schema: msgspec.json.decode(content, type=schema)
        )
        check_family_name(path, record.family, MultinomialFamily.name)
        class_count = len(record.target.levels)
        with treat_errors_as_corruption():
            family = create_family(
                record.family,
                class_count,
                record.smearing_factor is not None,
                record.family_parameters,
            )
            model = decode_record(record, family=family)
        check_integrity(
            family.name == record.family, f"a {record.family} model has {class_count} classes"
        )
        validate_model(model)
        return model
