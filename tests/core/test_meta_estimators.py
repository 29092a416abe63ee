"""What scikit-learn's other wrappers do with `hidden`: the traps that the manual lists."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier

from lupi import LIRClassifier, PlainClassifier, RPRClassifier
from tests.reference import make_problem

X, Y, H = make_problem(60, 4, 2)


@pytest.fixture(autouse=True)
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_bagging_equals_fits_on_its_bootstrap_samples():
    bag = BaggingClassifier(RPRClassifier(), n_estimators=2, random_state=0).fit(X, Y, hidden=H)
    for member, rows in zip(bag.estimators_, bag.estimators_samples_, strict=True):
        assert_allclose(member.coef_, RPRClassifier().fit(X[rows], Y[rows], hidden=H[rows]).coef_)


def test_stacking_hands_hidden_to_its_final_estimator():
    parts = [("lir", LIRClassifier())]
    stack = StackingClassifier(parts, final_estimator=LIRClassifier()).fit(X, Y, hidden=H)
    assert stack.final_estimator_.hidden_coef_.shape == (1, 2)
    stack.set_params(final_estimator=PlainClassifier()).fit(X, Y, hidden=H)
    assert_allclose(stack.estimators_[0].coef_, LIRClassifier().fit(X, Y, hidden=H).coef_)
    with pytest.raises(TypeError, match="hidden"):
        StackingClassifier(parts, final_estimator=LogisticRegression()).fit(X, Y, hidden=H)


def test_transform_input_sends_hidden_through_the_transformers_of_x():
    steps = [("scale", StandardScaler()), ("model", LIRClassifier())]
    with pytest.raises(ValueError, match="StandardScaler is expecting 4 features"):
        Pipeline(steps, transform_input=["hidden"]).fit(X, Y, hidden=H)


def test_unsliced_hidden_is_refused():
    partly = np.where(np.arange(60) < 40, Y > 0, -1)
    with pytest.raises(ValueError, match="60 rows but X has 40"):
        SelfTrainingClassifier(LIRClassifier()).fit(X, partly, hidden=H)
    with pytest.raises(ValueError, match="50 rows but X has 48"):
        cross_validate(LIRClassifier(), X, Y, params={"hidden": H[:50]}, error_score="raise")
