"""One `random_state` for an estimator and all its parts."""

from typing import Any

from sklearn.base import clone
from sklearn.utils import check_random_state


def seeded(estimator: Any, random_state: Any) -> Any:
    """A clone in which each `random_state` that was left to chance, at any depth, has a seed."""
    if estimator is None:
        return None
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    if not isinstance(random_state, int):
        random_state = int(check_random_state(random_state).randint(2**31 - 1))
    return clone(estimator).set_params(**dict.fromkeys(unseeded, random_state))
