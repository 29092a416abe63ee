"""The tests of a gain, and the choice of the strongest one that is valid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from lupi.assessment.guesses import quick_guesses
from lupi.assessment.runner import Run
from lupi.assessment.sampling import differing_columns
from lupi.assessment.statistics import (
    CONFIDENCE,
    ROUNDING,
    Measured,
    corrected_test,
    influence_test,
)
from lupi.assessment.surrogate import estimated_labels
from lupi.auto.labels import Labelling
from lupi.core.data import TrainingData
from lupi.messages import InputError, Note, Option, listed, suggestion
from lupi.model_selection.metrics import NUMBERS, Labels
from lupi.model_selection.scoring import Scorer
from lupi.model_selection.splits import Split, overlap, units_of
from lupi.solvers.arrays import Floats, effective_count, relative_weights

AUTO = "auto"
POWERED, ROW_WISE, CORRECTED_T = "prediction-powered", "row-wise", "corrected-t"
TESTS = (AUTO, POWERED, ROW_WISE, CORRECTED_T)

# A variance from rows or groups needs this many: in all, in two of the classes, and in each.
_FEWEST_UNITS, _FEWEST_IN_TWO, _FEWEST_IN_EACH = 20, 10, 5
# More unlabelled rows than this for each labelled one would hardly sharpen the test.
_MOST_UNLABELLED_PER_LABEL = 20


class Test(Protocol):
    def measure(self, arm: str, baseline: str, confidence: float = CONFIDENCE) -> Measured: ...


class Choice(NamedTuple):
    """A test, the unlabelled rows that it wants held out, and what to tell the user."""

    name: str
    unlabelled: np.ndarray | None = None
    notes: tuple[Note, ...] = ()


def check_test(asked: str) -> str:
    name = str(asked).strip().lower().replace("_", "-")
    if name not in TESTS:
        hint = suggestion(name, TESTS)
        raise InputError(Option("test"), f" takes {listed(TESTS)}, not {asked!r}.{hint}")
    return name


def choose_test(
    asked: str,
    labelling: Labelling,
    scorer: Scorer,
    splits: Sequence[Split],
    own_splits: bool,
    seed: int,
) -> Choice:
    """The test that was asked for, or for AUTO the strongest. `own_splits` are the user's."""
    data = labelling.data
    if asked == CORRECTED_T:
        return Choice(CORRECTED_T)
    if obstacle := _obstacle_to_rows(data, scorer, splits, own_splits):
        return _instead(asked, Choice(CORRECTED_T), obstacle)
    if asked == ROW_WISE:
        return Choice(ROW_WISE)
    unlabelled = np.flatnonzero(~data.labelled)
    if not data.has_hidden[unlabelled].any():
        return _instead(asked, Choice(ROW_WISE), "no unlabelled row has hidden information")
    if labelling.kind == "late":
        return _instead(asked, Choice(ROW_WISE), "late rows are no sample of the labelled ones")
    if labelling.spoilt:
        return _instead(asked, Choice(ROW_WISE), "some unlabelled rows' hidden values are spoilt")
    if labelling.kind == "random" and (columns := differing_columns(data, seed)):
        obstacle = f"the labelled rows differ from the unlabelled ones in {listed(columns, 5)}"
        note = Note(
            f"The labelled rows are not a random sample: they differ from the unlabelled ones in "
            f"{listed(columns, 5)}. So the gain is tested on the labelled rows alone, and holds "
            "for rows like them."
        )
        return _instead(asked, Choice(ROW_WISE, notes=(note,)), obstacle)
    most = _MOST_UNLABELLED_PER_LABEL * int(data.labelled.sum())
    return Choice(POWERED, np.sort(np.random.default_rng(seed).permutation(unlabelled)[:most]))


def _instead(asked: str, weaker: Choice, obstacle: str) -> Choice:
    if asked != AUTO:
        raise InputError(Option("test", asked), f" is not valid here, because {obstacle}.")
    return weaker


def _obstacle_to_rows(
    data: TrainingData, scorer: Scorer, splits: Sequence[Split], own_splits: bool
) -> str | None:
    if data.time is not None:
        return "rows in time are not independent"
    if own_splits:
        return "your own splits may follow a structure that makes rows dependent"
    if not scorer.has_influence:
        return f"the score {scorer.name!r} has no influence function here"
    units = "labelled rows" if data.groups is None else "groups of like size"
    units += " of like weight" * (data.groups is None and _is_weighted(data))
    if _effective_units(data) < _FEWEST_UNITS:
        return f"there are fewer than {_FEWEST_UNITS} {units}"
    counts = np.sort(data.target.units_by_class(units_of(data)))
    for count, fewest in (counts[:1], _FEWEST_IN_EACH), (counts[-2:-1], _FEWEST_IN_TWO):
        if any(count < fewest):
            return f"a class is in fewer than {fewest} {units}"
    if any(0 in data.target.take(train).class_counts.values() for train, _ in splits):
        return "a split has no training row of some class"
    tested = np.bincount(np.concatenate([test for _, test in splits]), minlength=len(data))
    return "some splits are left out" if np.ptp(tested[data.labelled]) else None


def _effective_units(data: TrainingData) -> float:
    """As many labelled rows or groups, all alike in size and weight, as would tell as much."""
    return effective_count(np.bincount(units_of(data), data.target.score_weight(data.weight)))


def _is_weighted(data: TrainingData) -> bool:
    return bool(np.ptp(data.target.score_weight(data.weight)[data.labelled]))


@dataclass(frozen=True, eq=False)
class CorrectedT:
    """From the spread of the splits' scores. It suits any score and any splits."""

    data: TrainingData
    splits: Sequence[Split]
    run: Run

    def measure(self, arm: str, baseline: str, confidence: float = CONFIDENCE) -> Measured:
        score, plain = _scored_splits(self.run, arm, baseline)
        ratio, scale = overlap(self.data, self.splits), float(np.abs(plain).mean())
        gain = corrected_test(score - plain, ratio, confidence, scale)
        return Measured(float(score.mean()), float(plain.mean()), *gain)


class RowTest:
    """From the scores' influence functions at the held-out rows, over whole rounds of folds.

    With `surrogates`, the arms whose predictions estimate the labels, the unlabelled test rows
    count too. Without, only the labelled ones do.
    """

    def __init__(
        self,
        data: TrainingData,
        splits: Sequence[Split],
        run: Run,
        scorer: Scorer,
        surrogates: Sequence[str] = (),
    ) -> None:
        self._run, self._scorer, self._classes = run, scorer, data.target.classes
        tests = [test for _, test in splits]
        tested = np.concatenate(tests)
        rows = np.unique(tested if surrogates else tested[data.labelled[tested]])
        # For each repeat and each of `rows`, its place among the test rows of all the splits.
        by_row = np.argsort(tested, kind="stable")
        self._places = by_row[np.isin(tested[by_row], rows)].reshape(len(rows), -1).T
        self._folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])[self._places]
        self._units = np.arange(len(rows)) if data.groups is None else data.groups[rows]
        self._freedom = _effective_units(data) - 1
        self._trained_share = 1 - len(self._places) / len(splits)
        # A small fold's R2 is erratic, and the folds' weights may be far from equal.
        self._pooled = bool(surrogates) or scorer.reads == NUMBERS or _is_weighted(data)
        target, weight = data.target.take(rows), relative_weights(data.weight[rows])
        if surrogates and target.ipw is not None:  # The unlabelled rows here stand for all such.
            weight = weight * np.where(
                target.labelled, 1, np.sum(~data.labelled) / np.sum(~target.labelled)
            )
        self._labels = Labels(target.matrix, target.score_weight(weight))
        if surrogates:
            models = [*(run.surrogates[arm] for arm in surrogates), *quick_guesses(data, splits)]
            predictions = [self._by_repeat(each).mean(axis=0) for each in models]
            self._labels = estimated_labels(target, weight, predictions)

    def measure(self, arm: str, baseline: str, confidence: float = CONFIDENCE) -> Measured:
        (score, of_arm), (plain, of_plain) = self._estimate(arm), self._estimate(baseline)
        if not self._pooled:
            # These differ little from the pooled scores, and a reader can check them.
            score, plain = (each.mean() for each in _scored_splits(self._run, arm, baseline))
        gain, influence = score - plain, of_arm - of_plain
        if max(abs(gain), np.abs(influence).max()) < ROUNDING * abs(plain):
            gain, influence = 0.0, np.zeros_like(influence)
        test = influence_test(gain, influence, self._freedom, self._trained_share, confidence)
        return Measured(*map(float, (score, plain, *test)))

    def _estimate(self, arm: str) -> tuple[float, Floats]:
        """The mean score over the repeats, and in each the influence of each row or group."""
        repeats = zip(self._by_repeat(self._run.responses[arm]), self._folds, strict=True)
        found = [
            self._scorer.estimate(replace(self._labels, fold=fold), response, self._classes)
            for response, fold in repeats
        ]
        influence = np.array([np.bincount(self._units, each.influence) for each in found], float)
        # The labelled rows' correction can carry a nearly perfect score past perfection.
        best = 0.0 if self._scorer.name.startswith("neg_") else 1.0
        return float(np.mean([min(each.value, best) for each in found])), influence

    def _by_repeat(self, by_split: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(by_split)[self._places]


def _scored_splits(run: Run, arm: str, baseline: str) -> tuple[Floats, Floats]:
    score, plain = run.scores[arm].to_numpy(), run.scores[baseline].to_numpy()
    scored = np.isfinite(score) & np.isfinite(plain)
    if scored.sum() < 2:
        raise ValueError(
            f"{arm} has a score in only {scored.sum()} of {len(scored)} splits. A score about "
            "one class needs rows of that class on both sides of a split."
        )
    return score[scored], plain[scored]
