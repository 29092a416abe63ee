"""`explain`, and its result, which prints and draws itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lupi.assessment.explanation import Contributions, game_of
from lupi.assessment.shapley import BACKGROUND_ROWS, representative, shapley_values
from lupi.cells.options import ReadOptions, strings
from lupi.core.data import pick_rows
from lupi.messages import InputError, Option, counted, listed, note, quoted
from lupi.predictors.predictor import Predictor
from lupi.registry import REGRESSION
from lupi.report import explanation_wording as wording
from lupi.solvers.arrays import Floats, dense, is_sparse
from lupi.tables.training import drawn_rows
from lupi.workflow.fitted import class_ranks, fitted_predictor, positive_of, read_whole
from lupi.workflow.follow_up import follow_up_of
from lupi.workflow.prediction import beside_kept
from lupi.workflow.results import Report

_FEWEST_ROWS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Report, Contributions):
    """The result of `explain`. It prints as text in a terminal and as HTML in a notebook.

    Attributes
    ----------
    baseline : float
        The mean prediction over the background.
    contributions : data frame
        The Shapley value of each of the model's columns in each row. A row adds up to its
        prediction less `baseline`.
    importance : series
        The mean absolute contribution of each column, the largest first.
    predictions : series
        What is explained in each row.
    scale : str
        What that is: the "probability" of the class `positive`, its "score" if the model has no
        probabilities, or the "number".
    values : data frame
        The rows' own cells.
    row_labels : list
        What the page calls each row: a data frame's index, or else the row's number.
    exact : bool
        Whether every coalition of columns was tried. Otherwise orders of the columns were sampled.
    """

    _templates = "explanation.html", "explanation_notebook.html"
    _kept: dict[str, Any] = field(default_factory=dict)

    def to_arrow(self) -> pa.Table:
        """Each row's kept columns, the baseline, each column's contribution, and their sum."""
        outputs = {"baseline": np.full(len(self.predictions), self.baseline)}
        outputs |= {f"contribution_{name}": c.to_numpy() for name, c in self.contributions.items()}
        total = "prediction" if self.scale == "number" else self.scale
        return beside_kept(self._kept, outputs | {total: self.predictions.to_numpy()})

    def to_text(self) -> str:
        """The ranking of the columns."""
        return wording.as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """All but the rows' own figures, as plain values that strict JSON can hold."""
        return {
            "source": self.source,
            "target": self.target,
            "horizon": self.horizon,
            "rows": len(self.contributions),
            "scale": self.scale,
            "positive": self.positive,
            "baseline": self.baseline,
            "importance": self.importance.to_dict(),
            "exact": self.exact,
            "background_rows": self.background_rows,
            "random_state": self.random_state,
        }

    def _render(self, template: str, **values: Any) -> str:
        from lupi.report.explanation_page import render_explanation

        return render_explanation(self, template, **values)


def explain(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    positive: Any = None,
    keep: Any = None,
    max_rows: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> Explanation:
    """How much each of the user's columns moves each row's prediction: its Shapley value.

    It describes the model, and does not say what causes the outcome.

    Parameters
    ----------
    model : TableModel, or any fitted classifier or regressor of a table
    X : table
        The rows to explain, as the model's `predict` takes them.
    background : table, optional
        The ordinary rows that a prediction is set against: by default X, if it has at least 20.
        Of more than 100, those at evenly spaced ranks of the prediction are used.
    positive : label, optional
        The class whose probability is explained. By default the model's, or else the last.
    keep : list of str, optional
        Columns of a file, or of a `TableModel`'s table, for `to_arrow` to copy.
    max_rows : int, optional
        Explain at most so many rows, drawn at random.
    random_state : int, default=0
        Seeds the orders of the columns.
    n_jobs : int, optional
        The number of joblib's workers.
    progress : bool, optional
        Whether to show a progress bar. By default a long run in a terminal or notebook does.
    **reading
        For a `TableModel`, the keywords of its `fit` about reading a file.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from lupi import PlainRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> set(explain(PlainRegressor().fit(X, y), X).importance.index[:2]) == {"bmi", "s5"}
    True
    """
    options, predictor = ReadOptions.of(**reading), fitted_predictor(model)
    table = read_whole(model, X, options, keep=None if keep is None else strings(keep))
    if background is not None:
        # As with a second file in training, the options about rows and sheets are the first's.
        shared = replace(options, sheet=None, header_row=None, skip_rows=())
        background = read_whole(model, background, shared)
    if max_rows:
        table = table.take(drawn_rows(len(table.rows), max_rows, random_state))
    index = X.index[table.rows - 1] if isinstance(X, pd.DataFrame) else None
    X = table.X
    position = _class_to_explain(predictor, positive_of(model, positive))
    if background is None and X.shape[0] < _FEWEST_ROWS:
        raise InputError(
            f"A prediction is explained against ordinary rows, and {counted(X.shape[0], 'row')} "
            f"cannot stand for those ({_FEWEST_ROWS} can). Pass some, such as training's, with ",
            *(Option("background"), "."),
        )

    def answer(scores: Any) -> Floats:
        if position is None:
            return predictor.link.predict(scores)
        return class_ranks(predictor, scores)[:, position]

    predictions = answer(predictor.scores_of(X))
    ordinary = X if background is None else background.X
    answers = predictions if background is None else answer(predictor.scores_of(ordinary))
    chosen = representative(answers)
    if background is not None and len(chosen) < len(answers):
        note(f"Of the background's {len(answers):,} rows, {BACKGROUND_ROWS} stand for all.")
    game, features, references = game_of(predictor, answer, X, pick_rows(ordinary, chosen))
    rng = np.random.default_rng(random_state)
    values = shapley_values(game, features, references, rng, n_jobs=n_jobs, progress=progress)
    # A column that changes nothing must not be ranked by its rounding errors.
    rounding = 1e-14 * np.maximum(np.abs(predictions), np.abs(answers[chosen]).mean())
    values[np.abs(values) < rounding[:, None]] = 0.0
    cells = _as_frame(X, predictor.names)
    cells = cells if index is None else cells.set_axis(index)
    probable = predictor.link.has_probabilities
    return Explanation(
        baseline=float(answers[chosen].mean()),
        contributions=pd.DataFrame(values, cells.index, cells.columns),
        predictions=pd.Series(predictions, cells.index, name="prediction"),
        values=cells,
        row_labels=(table.rows if index is None else index).tolist(),
        scale="number" if position is None else "probability" if probable else "score",
        positive=None if position is None else np.asarray(predictor.classes).tolist()[position],
        exact=game.is_exact,
        background_rows=len(chosen),
        own_background=background is None,
        source=table.source,
        target=getattr(model, "target_", None),
        horizon=follow_up_of(model).horizon,
        random_state=random_state,
        _kept=table.kept,
    )


def _class_to_explain(predictor: Predictor, position: int | None) -> int | None:
    if predictor.link.task == REGRESSION or position is not None:
        return position
    *others, last = np.asarray(predictor.classes).tolist()
    if len(others) == 1:
        return 1
    note(
        f"This explains the last class, {quoted(last)}. For another ({listed(others)}), pass ",
        *(Option("positive"), "."),
    )
    return len(others)


def _as_frame(X: Any, names: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    names = names or [f"x{j}" for j in range(X.shape[1])]
    return pd.DataFrame(dense(X) if is_sparse(X) else X, columns=list(names)).infer_objects()
