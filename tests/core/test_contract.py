"""The estimator contract, for every classifier and regressor in the registry."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import lupi
from lupi import HiddenInformationWarning
from lupi.core.base import fitted_attributes
from lupi.methods.regularized import RegularizedEstimator
from lupi.registry import CLASSIFICATION, METHODS, REGRESSION, make_estimator

VARIANTS = [
    ("plain", {"loss": "hinge", "kernel": "rbf"}),
    ("lir", {"loss": "hinge", "multi_class": "ovr"}),
    ("lir", {"loss": "squared", "kernel": "rbf", "hidden_kernel": "rbf", "include_primary": True}),
    ("rpr", {"loss": "huber", "kernel": "rbf", "relationship_kernel": "rbf"}, REGRESSION),
]


def exact(name, parameters, task=CLASSIFICATION):
    """An estimator whose answer does not depend on chance or on where its solver stops."""
    estimator = make_estimator(name, task).set_params(**parameters)
    precision = {"tol": 1e-12} if "tol" in estimator.get_params() else {}
    return estimator.set_params(random_state=0, **precision)


# With the hinge, linear SVM+ is either w = 0 or the plain SVM on these problems.
SETTINGS = {"svm-plus": {"slack_penalty": 2.0, "loss": "squared_hinge"}}
TASKS = [(name, CLASSIFICATION) for name in METHODS]
TASKS += [(name, REGRESSION) for name, method in METHODS.items() if method.regressor]
ESTIMATORS = [exact(name, SETTINGS.get(name, {}), task) for name, task in TASKS]
ESTIMATORS += [exact(*variant) for variant in VARIANTS]


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def model(request):
    return clone(request.param)


@pytest.fixture(
    params=[e for e in ESTIMATORS if e.capabilities().hidden], ids=lambda e: type(e).__name__
)
def learner(request):
    """A model that learns from hidden information."""
    return clone(request.param)


@pytest.fixture(params=[e for e in ESTIMATORS if is_classifier(e)], ids=lambda e: type(e).__name__)
def classifier(request):
    return clone(request.param)


def problem(model, n_classes=2, n_rows=60):
    """For a regressor, y is the class's number plus a little of a column."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    signal = np.eye(n_classes)[y]
    X = rng.normal(size=(n_rows, 5)) + 2.0 * np.eye(5)[y]
    H = 2 * signal @ rng.normal(size=(n_classes, 3)) + X[:, :3] + rng.normal(size=(n_rows, 3))
    return X, y if is_classifier(model) else y + 0.3 * X[:, 4], H


def has_learnt(model, X, y):
    return model.score(X, y) > (0.75 if is_classifier(model) else 0.5)


def scores(model, X):
    if not is_classifier(model):
        return model.predict(X)
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


def assert_same_model(first, second, X, atol=1e-4):
    assert_allclose(scores(first, X), scores(second, X), atol=atol)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_import_changes_no_setting():
    code = (
        "import sklearn, numpy, warnings; before = sklearn.get_config(), numpy.geterr();"
        "from lupi import LIRClassifier; import sys;"
        "assert (sklearn.get_config(), numpy.geterr()) == before;"
        "assert not {'numba', 'lightgbm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_public_names_exist():
    assert all(getattr(lupi, name).__name__ == name for name in lupi.__all__)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_string_labels_and_several_classes(classifier, n_classes):
    X, y, H = problem(classifier, n_classes, 80)
    names = np.array(["ant", "bee", "cat", "dog"])[y]
    predicted = classifier.fit(X, names, hidden=H).predict(X)
    assert_array_equal(classifier.classes_, np.unique(names))
    assert np.mean(predicted == names) > 0.7
    if hasattr(classifier, "predict_proba"):
        proba = classifier.predict_proba(X)
        assert_allclose(proba.sum(axis=1), 1)
        assert_array_equal(classifier.classes_[proba.argmax(axis=1)], predicted)


def test_minus_one_is_an_ordinary_class(classifier):
    X, y, H = problem(classifier)
    assert_array_equal(classifier.fit(X, 2 * y - 1, hidden=H).classes_, [-1, 1])


def test_hidden_information_changes_the_model(learner):
    X, y, H = problem(learner)
    other = clone(learner).fit(X, y, hidden=np.random.default_rng(1).permutation(H))
    assert np.abs(scores(learner.fit(X, y, hidden=H), X) - scores(other, X)).max() > 1e-4


def test_frames_equal_arrays(model):
    X, y, H = problem(model)
    index = np.arange(len(y))[::-1] * 3
    frame = pd.DataFrame(X, columns=list("abcde"), index=index)
    hidden = pd.DataFrame(H, columns=list("pqr"), index=index)
    from_frames = clone(model).fit(frame, pd.Series(y, index), hidden=hidden)
    assert list(from_frames.feature_names_in_) == list("abcde")
    assert_allclose(scores(from_frames, frame), scores(model.fit(X, y, hidden=H), X), atol=1e-4)


def test_one_column_as_series_list_or_vector(learner):
    X, y, H = problem(learner)
    expected = clone(learner).fit(X, y, hidden=H[:, :1])
    for hidden in (H[:, 0], pd.Series(H[:, 0]), H[:, 0].tolist()):
        assert_same_model(learner.fit(X, y, hidden=hidden), expected, X)


def test_text_columns_and_missing_cells(learner):
    X, y, H = problem(learner)
    hidden = pd.DataFrame({"size": H[:, 0], "grade": np.where(H[:, 1] > 0, "high", "low")})
    hidden.loc[::7, "size"] = np.nan
    hidden.loc[::5, "grade"] = None
    as_category = clone(learner).fit(X, y, hidden=hidden.astype({"grade": "category"}))
    assert has_learnt(learner.fit(X, y, hidden=hidden), X, y)
    assert_same_model(learner, as_category, X)


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_equals_dense(model, container):
    X, y, H = problem(model)
    X[np.abs(X) < 0.5] = 0
    H[np.abs(H) < 0.5] = 0
    from_sparse = clone(model).fit(container(X), y, hidden=H)
    model.fit(X, y, hidden=H)
    assert_allclose(scores(from_sparse, container(X)), scores(model, X), atol=1e-3)
    assert has_learnt(clone(model).fit(X, y, hidden=container(H)), X, y)


def test_float32_equals_float64(model):
    X, y, H = problem(model)
    X, H = X.astype(np.float32), H.astype(np.float32)
    double = clone(model).fit(X.astype(float), y, hidden=H.astype(float))
    assert_same_model(model.fit(X, y, hidden=H), double, X, atol=1e-3)


def test_rows_without_hidden_information_still_train(learner):
    X, y, H = problem(learner)
    H[30:] = np.nan
    as_list = [row.tolist() for row in H[:30]] + [None] * 30
    assert_same_model(learner.fit(X, y, hidden=H), clone(learner).fit(X, y, hidden=as_list), X)
    dropped = clone(learner).fit(X[:30], y[:30], hidden=H[:30])
    assert np.abs(scores(learner, X) - scores(dropped, X)).max() > 1e-3


@pytest.mark.parametrize("hidden", [None, np.full((60, 2), np.nan), np.empty((60, 0))])
def test_no_hidden_information_warns(learner, hidden):
    X, y, _ = problem(learner)
    with pytest.warns(HiddenInformationWarning):
        learner.fit(X, y, hidden=hidden)
    assert has_learnt(learner, X, y)


def test_plain_counterpart_needs_no_hidden_information(model):
    X, y, _ = problem(model)
    with warnings.catch_warnings():
        warnings.simplefilter("error", HiddenInformationWarning)
        assert has_learnt((model.capabilities().plain or model).fit(X, y), X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_integer_weights_equal_repeated_rows(model, n_classes):
    X, y, H = problem(model, n_classes)
    H[::7] = np.nan
    weight = np.random.default_rng(1).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), weight)
    repeated = clone(model).fit(X[rows], y[rows], hidden=H[rows])
    assert_same_model(model.fit(X, y, hidden=H, sample_weight=weight), repeated, X, atol=1e-3)


def test_inputs_are_not_modified(model):
    X, y, H = problem(model, 3)
    H[::7] = np.nan
    H[1, 1] = np.nan
    arrays = [X, y, H, np.linspace(0.5, 2, len(y))]
    copies = [array.copy() for array in arrays]
    for array in arrays:
        array.flags.writeable = False
    model.fit(X, y, hidden=H, sample_weight=arrays[3]).predict(X)
    for array, copy in zip(arrays, copies, strict=True):
        assert_array_equal(array, copy)


AWKWARD = {
    "constant columns": lambda X, y, H: (np.ones_like(X), y, np.ones_like(H)),
    "duplicate columns": lambda X, y, H: (np.c_[X, X], y, np.c_[H, H]),
    "uneven scales": lambda X, y, H: (X * [1e6, 1, 1, 1e-6, 1], y, H * [1e6, 1, 1]),
    "separable": lambda X, y, H: (X + 50 * y[:, None], y, H + 50 * y[:, None]),
    "a class with one row": lambda X, y, H: (X, np.r_[7, y[1:]], H),
    "one hidden row": lambda X, y, H: (X, y, np.r_[H[:1], np.nan * H[1:]]),
    "a pair without hidden rows": lambda X, y, H: (X, y, np.where(y[:, None] > 1.5, H, np.nan)),
    "two rows": lambda X, y, H: (X[:2], y[:2], H[:2]),
}


@pytest.mark.filterwarnings("ignore::lupi.messages.HiddenInformationWarning")
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize(("name", "task"), TASKS)
def test_awkward_data_gives_a_finite_model(name, task, case):
    fitted = make_estimator(name, task)
    X, y, H = AWKWARD[case](*problem(fitted, 3))
    fitted.fit(X, y, hidden=H)
    assert np.isfinite(scores(fitted, X)).all()
    assert case != "separable" or fitted.score(X, y) > (0.999 if is_classifier(fitted) else 0.9)


def test_misaligned_rows_are_refused(learner):
    X, y, H = problem(learner)
    with pytest.raises(ValueError, match=r"59.*60"):
        learner.fit(X, y, hidden=H[1:])
    with pytest.raises(ValueError, match=r"indexes.*\[0, 1.*\[59, 58"):
        learner.fit(pd.DataFrame(X), y, hidden=pd.DataFrame(H)[::-1])


def test_infinite_hidden_values_are_refused(learner):
    X, y, H = problem(learner)
    H[3, 1] = np.inf
    with pytest.raises(ValueError, match="infinit"):
        learner.fit(X, y, hidden=H)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_unlabelled_rows(model, missing):
    X, y, H = problem(model)
    kind = "Classifier" if is_classifier(model) else "Regressor"
    labels = [*(np.array(["a", "b"])[y] if is_classifier(model) else y)[:40], *[missing] * 20]
    if model.capabilities().unlabelled:
        labelled = clone(model).fit(X[:40], labels[:40], hidden=H[:40])
        assert np.abs(scores(model.fit(X, labels, hidden=H), X) - scores(labelled, X)).max() > 1e-4
        assert not is_classifier(model) or list(model.classes_) == ["a", "b"]
    else:
        with pytest.raises(ValueError, match=f"Auto{kind} or Distillation{kind}"):
            model.fit(X, labels, hidden=H)


def test_every_parameter_is_checked(model):
    X, y, H = problem(model)
    for name in model.get_params(deep=False):
        with pytest.raises(ValueError, match=name):
            clone(model).set_params(**{name: -1.5j}).fit(X, y, hidden=H)


def test_a_failed_fit_leaves_no_model(model, monkeypatch):
    X, y, H = problem(model)
    model.fit(X, y, hidden=H)
    monkeypatch.setattr(type(model), "_keep", lambda *_: 1 / 0)  # the last step of a fit
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, hidden=H)
    assert fitted_attributes(model) == {}
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_the_global_setting_for_transformers_changes_nothing(model, container):
    X, y, H = problem(model, 3)
    expected = scores(clone(model).fit(X, y, hidden=H), X)
    with sklearn.config_context(transform_output=container):
        assert_array_equal(scores(model.fit(X, y, hidden=H), X), expected)


def test_clone_pickle_and_refit(model):
    X, y, H = problem(model, 3)
    expected = scores(model.fit(X, y, hidden=H), X)
    assert_array_equal(scores(pickle.loads(pickle.dumps(model)), X), expected)
    assert_array_equal(scores(clone(model).fit(X, y, hidden=H), X), expected)
    model.fit(X[:, :3], y % 2, hidden=H[:, :2])
    assert_array_equal(scores(model.fit(X, y, hidden=H), X), expected)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("adaboost-plus", {"regressor": ExtraTreeRegressor(max_depth=4)}),
        ("two-stage", {"regressor": ExtraTreeRegressor(), "classifier": ExtraTreeClassifier()}),
        ("distillation", {"teacher": ExtraTreeClassifier(), "student": ExtraTreeClassifier()}),
        ("incomplete-boosting", {"hidden_model": ExtraTreeClassifier()}),
    ],
)
def test_random_state_reaches_the_users_parts(name, parts):
    X, y, H = problem(make_estimator(name), 3, 120)
    first, second = (exact(name, parts).fit(X[:90], y[:90], hidden=H[:90]) for _ in range(2))
    assert_array_equal(scores(first, X), scores(second, X))


def test_parameters_are_those_of_scikit_learn(model):
    changed = clone(model).set_params(**{n: v[0] for n, v in model.capabilities().grid.items()})
    assert len({model, changed}) == 2
    assert repr(type(model)()) == f"{type(model).__name__}()"


@pytest.mark.parametrize("n_classes", [3, 5])
def test_grid_equals_separate_fits(model, n_classes):
    if n_classes == 5 and not isinstance(model, RegularizedEstimator):
        pytest.skip("only the regularized models solve many classes in another way")
    X, y, H = problem(model, n_classes)
    grid = list(ParameterGrid(model.capabilities().grid))
    candidates = grid[:: max(1, len(grid) // 3)]
    fit_grid = model.capabilities().fit_grid
    if fit_grid is None:
        pytest.skip("it shares no work between fits")
    for parameters, fitted in zip(candidates, fit_grid(X, y, H, candidates), strict=True):
        alone = clone(model).set_params(**parameters).fit(X, y, hidden=H)
        assert_same_model(fitted, alone, X, atol=1e-3)


@pytest.fixture(params=[False, True], ids=["routing_off", "routing_on"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param), warnings.catch_warnings():
        warnings.simplefilter("error", HiddenInformationWarning)
        yield request.param


def fold_models(model, X, y, H):
    folds = check_cv(2, y, classifier=is_classifier(model)).split(X, y)
    return [clone(model).fit(X[train], y[train], hidden=H[train]) for train, _ in folds]


def test_pipeline(model, routing):
    X, y, H = problem(model)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", clone(model))])
    pipeline.fit(X, y, **{"hidden" if routing else "model__hidden": H})
    scaled = StandardScaler().fit_transform(X)
    assert_allclose(scores(pipeline, X), scores(model.fit(scaled, y, hidden=H), scaled))


def test_grid_search(model, routing):
    X, y, H = problem(model)
    grid = {name: values[:2] for name, values in list(model.capabilities().grid.items())[:1]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y, hidden=H)
    assert_same_model(search, model.set_params(**search.best_params_).fit(X, y, hidden=H), X)


def test_cross_validate(model, routing):
    X, y, H = problem(model)
    result = cross_validate(model, X, y, cv=2, params={"hidden": H}, return_estimator=True)
    for fitted, expected in zip(result["estimator"], fold_models(model, X, y, H), strict=True):
        assert_same_model(fitted, expected, X)


def test_calibration(classifier, routing):
    X, y, H = problem(classifier)
    calibrated = CalibratedClassifierCV(classifier, cv=2).fit(X, y, hidden=H)
    assert_allclose(calibrated.predict_proba(X).sum(axis=1), 1)
    parts = calibrated.calibrated_classifiers_
    for part, expected in zip(parts, fold_models(classifier, X, y, H), strict=True):
        assert_same_model(part.estimator, expected, X)
