"""Learning with hidden (privileged) information: columns that exist in training only.

The names in `__all__` are the public interface. Each is imported on first use, so that the
command line starts without loading scikit-learn.
"""

from importlib import import_module
from typing import Any

from lupi import registry
from lupi.version import __version__ as __version__

_MODULES = registry.ESTIMATORS | registry.by_name(
    "workflow.comparison:compare",
    "core.capabilities:Capabilities",
    "messages:Doubt",
    "messages:HiddenInformationWarning",
    "messages:Note",
    "model_selection.splits:LabelledSplit",
    "workflow.describing:describe",
    "workflow.prediction:predict",
    "workflow.evaluation:evaluate",
    "workflow.explanation:explain",
    "workflow.model_card:model_card",
    "workflow.model_files:load",
    "workflow.model_files:save",
    "workflow.onnx_export:to_onnx",
    "workflow.selection:select",
    "workflow.table_model:TableModel",
)

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'lupi' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
