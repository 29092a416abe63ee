"""`model_card`, and its result."""

import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Self

from lupi.core.capabilities import Capabilities
from lupi.messages import Doubt, InputError, Message, Note, Option, held_back, warn
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.links import Tempered
from lupi.report import model_card as words
from lupi.report.equation import equation
from lupi.version import __version__
from lupi.workflow.describing import model_facts, table_fields
from lupi.workflow.evaluation import Evaluation, evaluate
from lupi.workflow.fitted import fitted_predictor
from lupi.workflow.results import Report

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "numba")


@dataclass(frozen=True, repr=False, eq=False)
class ModelCard(Report, words.Card):
    """The result of `model_card`.

    Attributes
    ----------
    evaluation : Evaluation
        The cross-validation of the model's whole recipe.
    equation : str or None
        A linear model in the columns' own units, as the card prints it.
    versions : dict
        Those of lupi, Python and the libraries that ran the validation.
    """

    evaluation: Evaluation
    _templates = "model_card.html", None
    _messages: tuple[Message, ...]
    _spell: Callable[[Option], str] = str

    def to_text(self) -> str:
        """The scores, and any equation."""
        return "\n\n".join(filter(None, [self.evaluation.to_text(), self.equation]))

    def _render(self, template: str, **values: Any) -> str:
        from lupi.report.evaluation_page import render_evaluation

        notices = values["notices"] or self._worded(Note)
        values |= {"notices": notices, "warnings": self._worded(Doubt)}
        return render_evaluation(self.evaluation, template, card=self, words=words, **values)

    def in_terms_of(self, spell: Callable[[Option], str]) -> Self:
        """The same card, whose notes and warnings word each option by `spell`."""
        return replace(self, _spell=spell)

    def _worded(self, kind: type) -> list[str]:
        own = (each for each in self._messages if isinstance(each, kind))
        return list(dict.fromkeys(each.worded(self._spell, quotes=False) for each in own))


def model_card(
    model: Any,
    table: Any,
    *,
    by: Any = None,
    hidden_file: Any = None,
    hidden_sheet: str | None = None,
    n_jobs: int | None = None,
    **reading: Any,
) -> ModelCard:
    """Cross-validate a model, and report on it by the TRIPOD+AI checklist.

    Parameters
    ----------
    model : TableModel
    table : data frame or path
        The table that it was trained on, in any form and order.
    by, hidden_file, hidden_sheet, n_jobs, **reading
        As in `evaluate`.

    Returns
    -------
    ModelCard

    Raises
    ------
    ValueError
        If this is another table, or the model is from a release that recorded no recipe.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from lupi import TableModel
    >>> table = load_diabetes(as_frame=True, scaled=False).frame[["bmi", "s5", "target"]]
    >>> model = TableModel("plain").fit(table, target="target", task="regression")
    >>> print(model_card(model, table).equation.splitlines()[0])
    x1 = 'bmi'; 26.375792 if missing
    """
    predictor = fitted_predictor(model)
    if not getattr(model, "recipe_", None):
        raise InputError(
            "A model card needs the model's recipe, which only a TableModel has, and none that an "
            "earlier release saved. Fit one on the table."
        )
    files = {"hidden_file": hidden_file, "hidden_sheet": hidden_sheet}
    with held_back() as messages:
        result = evaluate(model, table, by=by, n_jobs=n_jobs, **files, **reading)
    if not result.cross_validation:
        raise InputError(
            "A model card is made from the table that the model was trained on, and this one has "
            "other rows or values. New rows are for evaluate."
        )
    for message in messages:
        warn(message)
    link = predictor.link
    facts = model_facts(model) | {
        "recipe": model.recipe_,
        "about": " ".join((type(model.estimator_).__doc__ or "").partition("\n\n")[0].split()),
        "seed": model.random_state,
        "learns_from_unlabelled": Capabilities.of(model.estimator_).unlabelled,
        "tempered": isinstance(link.link if isinstance(link, Cutoff) else link, Tempered),
    }
    versions = {"lupi": __version__, "Python": platform.python_version()}
    return ModelCard(
        evaluation=result,
        equation=equation(predictor),
        versions=versions | {name: version(name) for name in _LIBRARIES},
        facts=facts,
        fields=table_fields(facts),
        _messages=tuple(each for each in messages if isinstance(each, Message)),
    )
