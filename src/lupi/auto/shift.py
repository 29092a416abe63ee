"""Two-sample tests of whether hidden values are alike in the labelled and the unlabelled rows.

Each gives a logarithm: of a p-value, or of a Bayes factor.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls
from scipy.special import gammaln, xlogy

from lupi.auto.ridge import Ridge
from lupi.auto.rows import FoldedRows, Mask
from lupi.auto.students import View
from lupi.solvers.arrays import Floats, Indices, weighted_quantiles

# A value is far out if it is this many times as far from the median as any labelled value is.
_FAR = 1.5
# Distributions are compared at these quantiles of the labelled values.
_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
# The visible columns' kernel is small here, since it only has to show a gross difference.
_LANDMARKS = 32
# Besides each column, this many principal components are tested, where weak relations add up.
_COMPONENTS = 3
# Ranks are far from Gaussian in a column that has one value in more than this share of a sample.
_MOSTLY_TIED = 0.85
# A relation is the same if the unlabelled rows' regression explains this share of what the
# labelled rows' own does in them.
_CARRIED_OVER = 0.5
# The weight of the equation that holds the classes' shares to a sum of 1.
_SUM_TO_ONE = 100.0
# The bootstrap's draws, and the most rows in each.
_BOOTSTRAP, _BOOTSTRAP_ROWS = 100, 500
# Shapes that differ are expected to do so by this many times their sampling variance.
_WIDER = 4.0
# The log odds against a scale that was reversed, which changes the sign of the skewness.
_REVERSED = 3.0


@dataclass(frozen=True)
class Samples:
    """Rows with hidden values, as two samples: the labelled and the unlabelled."""

    rows: FoldedRows

    @cached_property
    def sides(self) -> tuple[Mask, Mask]:
        return self.rows.labelled, ~self.rows.labelled

    @cached_property
    def shares(self) -> Floats:
        """For each sample, each row's share of it."""
        weights = self.rows.weight * np.array(self.sides)
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def sizes(self) -> Floats:
        """The samples' effective sizes. Groups lower them, as far as they divide the samples."""
        copies = np.unique(self.rows.key, return_inverse=True)[1]
        variances = np.array([np.sum(np.bincount(copies, share) ** 2) for share in self.shares])
        if self.rows.groups is not None:
            by_group = np.sum(np.bincount(self.rows.groups, self.shares[0] - self.shares[1]) ** 2)
            variances *= max(by_group / variances.sum(), 1)
        return 1 / variances

    @cached_property
    def features(self) -> Floats:
        rows = self.rows
        chosen = rows.distinct(np.ones(len(rows.key), dtype=bool), _LANDMARKS)
        return View(rows.X, rows.weight, rows.X[chosen], chosen).features

    @cached_property
    def ridges(self) -> list[Ridge]:
        """On the visible columns: of each sample, and of both. Each sample has its own mean."""
        weight, features = self.sizes @ self.shares, self.centred(self.features)
        return [Ridge(features[side], weight[side]) for side in (*self.sides, slice(None))]

    def centred(self, values: Floats) -> Floats:
        return values - np.transpose(self.sides) @ (self.shares @ values)

    def difference(self, values: Floats) -> Floats:
        """Each column's labelled mean less its unlabelled one."""
        return (self.shares[0] - self.shares[1]) @ values

    def standard_errors(self, values: Floats) -> Floats:
        """Of those differences, if the samples come from one distribution."""
        pooled = self.sizes @ self.shares / self.sizes.sum()
        variance = pooled @ (values - pooled @ values) ** 2
        return np.sqrt(variance * np.sum(1 / self.sizes) + 1e-20)

    def z_scores(self, values: Floats) -> Floats:
        return self.difference(values) / self.standard_errors(values)

    def quantiles(self, values: Floats, levels: Floats) -> Floats:
        """Of each column's labelled values."""
        side = self.sides[0]
        # A little lower, so that rounding cannot pass on to the next value.
        return weighted_quantiles(values[side], levels - 1e-9, self.shares[0, side])


def excess_of_each_value(samples: Samples, codes: Indices) -> tuple[Floats, Floats]:
    """For each code, its share of each sample, and the log p-value of an excess in the unlabelled.

    This is Chernoff's bound on Fisher's exact test, which holds for fractional counts too. For a
    value that fills the unlabelled rows it is the exact test.
    """
    shares = np.array([np.bincount(codes, share) for share in samples.shares]).clip(0, 1)
    sizes = samples.sizes[:, None]
    pooled = (samples.sizes @ shares / sizes.sum()).clip(1e-12, 1 - 1e-12)
    divergence = xlogy(shares, shares / pooled) + xlogy(1 - shares, (1 - shares) / (1 - pooled))
    log_p = -np.sum(sizes * divergence, axis=0)
    # The chance that every row with another value falls among the labelled ones.
    others, total = sizes[0] * (1 - shares[0]), sizes.sum()
    exact = gammaln(sizes[0] + 1) - gammaln(sizes[0] - others + 1)
    exact -= gammaln(total + 1) - gammaln(total - others + 1)
    log_p = np.where(shares[1] > 1 - 1e-9, exact, log_p)
    return shares, np.where(shares[1] > shares[0], log_p, 0.0)


def far_values(samples: Samples, values: Floats, tested: Mask) -> tuple[Mask, Floats]:
    """The cells far outside the labelled range, and each column's log p-value of so many so far.

    The samples are the `tested` rows of `values`. A tail is taken to be as heavy as a Cauchy
    distribution's, so that skew raises no alarm.
    """
    distance = np.abs(values - samples.quantiles(values[tested], np.array([0.5])))
    reach = distance[tested][samples.sides[0]].max(axis=0)
    distance /= np.where(reach > 0, reach, np.inf)
    far, log_p = distance > _FAR, np.zeros(values.shape[1])
    labelled, unlabelled = samples.sizes
    for j in np.flatnonzero(far[tested].any(axis=0)):
        own = distance[tested, j]
        order = np.argsort(-own)[: np.sum(own > _FAR)]
        counts = unlabelled * np.cumsum(samples.shares[1, order])
        log_p[j] = np.min(-counts * np.log1p(own[order] * labelled / unlabelled))
    return far, log_p


def difference_in_distribution(samples: Samples, values: Floats, level: float) -> Floats:
    """For each column, the log p-value of a Kolmogorov-Smirnov test at a few quantiles.

    Rows are often chosen for labelling by their visible columns, or so as to balance the classes.
    That does no harm, so a difference past `level` counts only as far as neither explains it.
    """
    cuts = samples.quantiles(values, _QUANTILES)[:, None]
    # Both ways round, or a shift from a value that most rows have would show in one direction only.
    tails = np.concatenate([values < cuts, values > cuts]).transpose(1, 0, 2)
    tails = tails.reshape(len(values), -1).astype(float)
    means = samples.shares @ tails
    difference, variance = means[1] - means[0], np.sum(1 / samples.sizes)

    def log_p(difference: Floats, variance: float) -> Floats:
        return np.log(2) - 2 * np.square(difference).reshape(-1, values.shape[1]).max(0) / variance

    found = log_p(difference, variance)
    if found.min() > level:
        return found
    pooled, centred = samples.ridges[-1], samples.centred(tails)
    coef, _ = pooled.solve(centred, pooled.evidence(centred, 1)[0])
    explained = (samples.shares[1] - samples.shares[0]) @ samples.features @ coef
    # Ridge shrinks what it explains, so the share that the visible columns may explain is doubled.
    ends = np.sort([0 * explained, 2 * explained], axis=0)
    found = np.maximum(found, log_p(difference - difference.clip(*ends), variance))
    if not samples.rows.target.class_counts:
        return found
    by_class = samples.shares[0, :, None] * samples.rows.targets
    by_class = by_class[:, by_class.any(axis=0)]
    present = by_class.sum(axis=0)
    of_classes = tails.T @ by_class / present
    system = np.vstack([of_classes, np.full(len(present), _SUM_TO_ONE)])
    mixture = nnls(system, np.append(means[1], _SUM_TO_ONE))[0]
    return np.maximum(found, log_p(means[1] - of_classes @ mixture, variance))


def difference_in_shape(samples: Samples, column: Floats) -> float:
    """A log Bayes factor against the samples' being one distribution in two units.

    No change of unit alters the L-skewness or the L-kurtosis (Hosking, 1990). Their sampling
    errors come from a bootstrap of the larger sample.
    """
    rng, counts = np.random.default_rng(0), samples.sizes.round(6).clip(2, _BOOTSTRAP_ROWS)
    ordered = [
        weighted_quantiles(column[side], _midpoints(int(count)) - 1e-9, share[side])
        for side, share, count in zip(samples.sides, samples.shares, counts, strict=True)
    ]
    shapes, larger = [_l_moment_ratios(each[None])[0] for each in ordered], max(ordered, key=len)
    draws = (np.sort(rng.choice(larger, (_BOOTSTRAP, len(each)))) for each in ordered)
    covariances = [np.cov(_l_moment_ratios(each).T) + 1e-5 * np.eye(2) for each in draws]
    factors = []
    for signs, penalty in ((np.ones(2), 0.0), (np.array([-1.0, 1.0]), _REVERSED)):
        difference = shapes[0] - signs * shapes[1]
        covariance = covariances[0] + np.outer(signs, signs) * covariances[1]
        chi_squared = difference @ np.linalg.solve(covariance, difference)
        factors.append(chi_squared / 2 * _WIDER / (1 + _WIDER) - np.log1p(_WIDER) + penalty)
    return float(min(factors))


def _midpoints(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _l_moment_ratios(ordered: Floats) -> Floats:
    """The L-skewness and L-kurtosis of each sorted row."""
    legendre = np.polynomial.legendre.legvander(2 * _midpoints(ordered.shape[1]) - 1, 3)[:, 1:]
    moments = (ordered - ordered[:, :1]) @ (legendre - legendre.mean(axis=0))
    return moments[:, 1:] / np.maximum(moments[:, :1], 1e-300)


def share_out_of_range(samples: Samples, column: Floats) -> float:
    """The larger of the two samples' shares that lie outside the other's range."""
    return max(
        float(share @ ((column < column[other].min()) | (column > column[other].max())))
        for share, other in zip(samples.shares, samples.sides[::-1], strict=True)
    )


def difference_in_relation(samples: Samples, values: Floats) -> tuple[Floats, float]:
    """Log Bayes factors for two regressions on the visible columns, one a sample, against one.

    There is one for each column, and the largest for any of the first principal components. The
    values are ranked within each sample, so that neither tails nor a shift count here.
    """
    ranks, tied = np.empty(values.shape), np.zeros(values.shape[1], dtype=bool)
    for side, share in zip(samples.sides, samples.shares, strict=True):
        for j, column in enumerate(values[side].T):
            which = np.unique(column, return_inverse=True)[1]
            mass = np.bincount(which, share[side])
            ranks[side, j] = (np.cumsum(mass) - mass / 2 - 0.5)[which]
            tied[j] |= mass.max().round(9) > _MOSTLY_TIED
    factors = np.full(values.shape[1], -np.inf)
    if tied.all():
        return factors, -np.inf
    ranks = ranks[:, ~tied]
    axes = np.linalg.eigh((samples.shares[1] * ranks.T) @ ranks)[1][:, ::-1][:, :_COMPONENTS]
    targets = np.hstack([ranks, ranks @ axes])
    targets /= np.transpose(samples.sides) @ np.sqrt(samples.shares @ targets**2 + 1e-12)
    *each, both = samples.ridges
    found = sum(r.evidence_of_each(targets[s]) for r, s in zip(each, samples.sides, strict=True))
    found -= both.evidence_of_each(targets)
    # Where X all but fixes a column, a slight difference is significant, and harmless.
    explained = []
    for ridge, side in zip(each, samples.sides, strict=True):
        coef, _ = ridge.solve(targets[side], ridge.evidence(targets[side], 1)[0])
        explained.append(samples.shares[0] @ (samples.features @ coef * targets))
    found[explained[1] > _CARRIED_OVER * explained[0]] = -np.inf
    factors[~tied], of_components = np.split(found, [len(axes)])
    return factors, float(of_components.max())
