"""The rows whose labels would most reduce the variance of the student's predictions.

The teacher is a Bayesian linear model of principal components of both views' kernel features, and
the student is a ridge smoother of its scores. So the student's variance is linear in the teacher's
posterior covariance, and the design is a greedy, weighted A-optimal one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

from lupi.auto.basis import NARROW, Basis, variances
from lupi.auto.encoding import VISIBLE, dense_if_narrow
from lupi.auto.ridge import Ridge
from lupi.auto.rows import FEWEST_ROWS, Mask
from lupi.core.data import TrainingData
from lupi.core.duplicates import find_duplicates
from lupi.core.encoding import fit_robust_encoder
from lupi.core.target import Target
from lupi.core.validation import take_rows
from lupi.model_selection.calibration import AffineCalibration
from lupi.model_selection.parallel import one_blas_thread
from lupi.solvers.arrays import Floats, Indices, Matrix

# Principal components: the student's, those of them that the teacher has too, and the hidden ones.
_STUDENT, _SHARED, _OF_HIDDEN = 200, 70, 30
_LANDMARKS, _SAMPLE, _CHUNK = 256, 2000, 4096
_STUDENT_PENALTY = 3.0
# The hidden and visible views' prior variances without labels, and the hidden shares to try with.
_PRIOR, _HIDDEN_SHARES = (0.7, 0.5), np.array([0.1, 0.5, 0.9])
# What a row of a certain class still tells, beside one of average doubt.
_IF_CERTAIN = 0.1
# The design's noise for a row at the usual distance from the centre, as a share of the teacher's.
_USUAL_NOISE = 0.3


@dataclass(frozen=True)
class Teacher:
    """Features with the prior N(0, I), each row's noise variance, and the weight of its error."""

    features: Floats
    noise: Floats
    importance: Floats


class Smoother:
    """Ridge regression on `components`, which are centred and orthogonal."""

    def __init__(self, components: Floats) -> None:
        self._components = components
        self._penalized = np.einsum("ij,ij->j", components, components) + _STUDENT_PENALTY

    def smooth(self, targets: Floats) -> Floats:
        coef = self._components.T @ targets / self._penalized[:, None]
        return self._components @ coef + targets.mean(axis=0)


def choose_rows(data: TrainingData, labelled: Mask, target: Target | None, count: int) -> Indices:
    """`target` is None if the labels are too few to make one. That of `data` is not read."""
    rng = np.random.default_rng(0)
    with one_blas_thread():
        visible = _components(_encoded(data.X, data.schema, **VISIBLE), _STUDENT, rng)
        observed, hidden = np.flatnonzero(data.has_hidden), np.zeros((len(data), 0))
        if len(observed):
            values = _encoded(take_rows(data.hidden, observed), data.hidden_schema)
            known = _components(values, _OF_HIDDEN, rng)
            hidden = np.zeros((len(data), known.shape[1]))
            hidden[observed] = known
        student = Smoother(visible)
        teacher = _teacher(hidden, visible[:, :_SHARED], data.has_hidden, target, student)
        noise = teacher.noise * _misfit(teacher.features[:, :-1])
        teacher = Teacher(teacher.features, noise, teacher.importance * data.weight)
        duplicates = find_duplicates(data)
        units = np.arange(len(data)) if duplicates is None else duplicates
        return greedy_design(teacher, student, labelled, units, count)


def greedy_design(
    teacher: Teacher, student: Smoother, labelled: Mask, units: Indices, count: int
) -> Indices:
    """Each row in turn lowers trace(ΣT) the most. A second row of one of the `units` comes last.

    Σ is the teacher's posterior covariance, and T the second moment of its smoothed features. A row
    lowers it by φ'ΣTΣφ / (noise + φ'Σφ), and both terms follow each rank-one update of Σ.
    """
    features, noise = teacher.features, teacher.noise
    smoothed = student.smooth(features) * np.sqrt(teacher.importance / len(features))[:, None]
    moment = smoothed.T @ smoothed
    covariance = _posterior(features[labelled], noise[labelled])
    spread = features @ covariance
    variance = np.einsum("ij,ij->i", spread, features)
    reduction = np.einsum("ij,ij->i", spread @ moment, spread)
    taken, known, chosen = labelled.copy(), np.isin(units, units[labelled]), []
    for _ in range(count):
        gain = np.where(known, -1.0, reduction / (noise + variance))
        row = int(np.argmax(np.where(taken, -np.inf, gain)))
        chosen.append(row)
        taken[row] = True
        known |= units == units[row]
        step = covariance @ features[row] / np.sqrt(noise[row] + variance[row])
        along, across = features @ step, features @ (covariance @ (moment @ step))
        reduction += along * (along * (step @ moment @ step) - 2 * across)
        variance -= along**2
        covariance -= np.outer(step, step)
    return np.array(chosen, dtype=np.intp)


def _encoded(table: Matrix, schema: Any, **how: Any) -> Matrix:
    return fit_robust_encoder(dense_if_narrow(table), np.ones(table.shape[0]), schema, **how)[1]


def _components(values: Matrix, count: int, rng: np.random.Generator) -> Floats:
    """The leading principal components of the kernel features, in the span of a sample's."""
    n_rows, n_columns = values.shape
    sample = values[rng.permutation(n_rows)[:_SAMPLE]]
    landmarks, variance = sample[:_LANDMARKS], variances(values, np.ones(n_rows))
    basis = Basis(
        landmarks, np.ones(n_columns), variance, landmarks if n_columns > NARROW else None
    )
    axes = _axes(basis.features(sample))[:, :count]
    starts = range(0, n_rows, _CHUNK)
    scores = np.vstack([basis.features(values[i : i + _CHUNK]) @ axes for i in starts])
    scores -= scores.mean(axis=0)
    return scores if n_rows <= _SAMPLE else scores @ _axes(scores)


def _axes(features: Floats) -> Floats:
    mean = features.mean(axis=0)
    return eigh(features.T @ features - len(features) * np.outer(mean, mean))[1][:, ::-1]


def _teacher(
    hidden: Floats, visible: Floats, observed: Mask, target: Target | None, student: Smoother
) -> Teacher:
    def joined(variances: tuple[float, float], rows: Mask | slice) -> Floats:
        views = (
            np.sqrt(a) * view[rows] for a, view in zip(variances, (hidden, visible), strict=True)
        )
        return np.hstack(list(views))

    prior, noise, even = _PRIOR, 1.0, np.ones(len(visible))
    if target is not None and (rows := target.labelled).sum() < FEWEST_ROWS:
        target = None
    if target is not None:
        labels, n_free = target.ranks[rows], max(target.ranks.shape[1] - 1, 1)

        def evidence(share: float) -> tuple[float, float]:
            return Ridge(joined((share, 1 - share), rows), even[rows]).evidence(labels, n_free)

        share = softmax([evidence(each)[1] for each in _HIDDEN_SHARES]) @ _HIDDEN_SHARES
        share *= observed.any()
        prior, noise = (share, 1 - share), min(evidence(share)[0], 1.0)
    features = np.column_stack([joined(prior, slice(None)), even])
    # Where the hidden values are missing, their part of the label is noise.
    noises = noise + ~observed * prior[0] * np.sum(hidden**2) / max(observed.sum(), 1)
    if target is None or not target.class_counts:
        return Teacher(features, noises, even)
    probabilities = _probabilities(features, noises, target)
    doubt = _gini(probabilities)
    noises /= _IF_CERTAIN + (1 - _IF_CERTAIN) * doubt / doubt.mean()
    return Teacher(features, noises, _gini(np.clip(student.smooth(probabilities), 1e-3, 1)))


def _misfit(features: Floats) -> Floats:
    """A factor on the noise that grows with a row's squared distance from the centre.

    With equal noise the design is full of outliers, and the model then tunes itself to them.
    """
    squares = np.einsum("ij,ij->i", features, features) + 1e-6
    return _USUAL_NOISE * squares / squares.mean()


def _posterior(features: Floats, noise: Floats) -> np.ndarray:
    return np.linalg.inv(np.eye(features.shape[1]) + features.T / noise @ features)


def _probabilities(features: Floats, noise: Floats, target: Target) -> Floats:
    """The posterior mean of the classes' indicators, calibrated on leave-one-out scores."""
    rows = target.labelled
    known, labels = features[rows], target.matrix[rows]
    influence = known @ _posterior(known, noise[rows]) / noise[rows, None]
    scores = features @ (influence.T @ labels)
    leverage = np.einsum("ij,ij->i", influence, known)[:, None]
    held_out = (scores[rows] - leverage * labels) / (1 - leverage)
    return softmax(AffineCalibration.fit(held_out, labels, np.ones(len(labels)))(scores), axis=1)


def _gini(shares: Floats) -> Floats:
    return 1 + 1e-9 - np.sum(shares**2, axis=1) / shares.sum(axis=1) ** 2
