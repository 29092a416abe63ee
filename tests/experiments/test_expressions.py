from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lupi.cells.options import FrameOptions
from lupi.core.data import TrainingData
from lupi.experiments import expressions, plots, published
from lupi.experiments.study import Study
from tests.experiments.datasets.corpus_trees import write_ckplus


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = write_ckplus(tmp_path_factory.mktemp("ck"), (20, 16, 24), subjects=20, noise=12)
    with pytest.warns(UserWarning, match="327 labelled sequences .* this copy has 60 of 3"):
        return expressions.read_study(folder)


@pytest.fixture(scope="module")
def result(study):
    """As if on the original data, and with one point of each grid to save time."""
    arms = {
        name: replace(arm, grid={key: values[1:2] for key, values in arm.grid.items()})
        for name, arm in expressions.methods(study).items()
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(expressions, "methods", lambda _: arms)
        return expressions.reproduce_expressions(
            replace(study, original=True), repeats=3, shares_of=["rows", "columns"]
        )


def scores_of(result, size):
    splits = result.tables["splits"].query(f"training == {size}")
    return splits.pivot(index="repeat", columns="method", values="accuracy")


def test_the_methods_are_the_papers_and_no_baseline_searches_less(study):
    arms = expressions.methods(study)
    assert list(arms) == published.figures("expressions")["method"].tolist()
    assert [name for name, arm in arms.items() if not arm.use_hidden] == ["RLS", "SVM"]
    starred = [n for n, arm in arms.items() if getattr(arm.estimator, "include_primary", False)]
    assert starred == ["MV*", "LIR*", "RPR+LIR*"]
    assert set(arms["LIR"].grid["alpha"]) < set(arms["RLS"].grid["alpha"])
    assert 1 / np.array(arms["SVM+"].grid["C"]) == pytest.approx(arms["SVM"].grid["alpha"][::2])


def test_a_copy_of_full_size_is_the_original(tmp_path):
    assert expressions.read_study(write_ckplus(tmp_path, [47] * 6 + [45], subjects=118)).original


@pytest.mark.parametrize(("percent", "subjects"), [(80, 16), (50, 10)])
def test_splits_part_the_subjects_and_keep_every_class_on_both_sides(study, percent, subjects):
    splits = expressions.subject_splits(study, percent, 20, seed=1)
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(60))
        assert len(set(study.groups[train])) == subjects == 20 - len(set(study.groups[test]))
        assert (
            len(set(study.data.target.labels[train]))
            == len(set(study.data.target.labels[test]))
            == 3
        )
    assert len({test.tobytes() for _, test in splits}) > 15


def test_a_class_of_one_subject_is_named():
    data = TrainingData.of(np.eye(8), list("aabbbbcc"), groups=[0, 1, 0, 1, 2, 3, 3, 3])
    with pytest.raises(ValueError, match="'c' is in only 1"):
        expressions.subject_splits(Study(data), 50, 1, seed=0)


def test_a_larger_share_of_columns_keeps_those_of_a_smaller(study):
    named = pd.DataFrame(study.data.hidden).add_prefix("unit")
    data = replace(study.data, hidden=named).read(FrameOptions())
    parts = [
        expressions.keep_hidden_columns(data, np.random.default_rng(0), share)
        for share in (0.01, 0.2, 0.6)
    ]
    assert all(part.hidden_schema.names == tuple(part.hidden) for part in parts)
    kept = [set(part.hidden) for part in parts]
    assert list(map(len, kept)) == [1, 3, 10]
    assert kept[0] < kept[1] < kept[2]


def test_rls_scores_what_scikit_learn_scores_on_the_same_splits(study, result):
    X, y = study.data.X, study.data.target.labels
    ridge = RidgeClassifier(alpha=study.penalties(baseline=True)[1] / 2)
    model = make_pipeline(StandardScaler(), OneVsOneClassifier(ridge))
    expected = [
        100 * balanced_accuracy_score(y[test], model.fit(X[train], y[train]).predict(X[test]))
        for train, test in expressions.subject_splits(study, 50, 3, seed=0)
    ]
    assert max(expected) < 100
    assert scores_of(result, 50)["RLS"].tolist() == pytest.approx(expected)


def test_each_method_is_tested_against_the_papers_baseline(result):
    summary = result.tables["summary"].query("training == 50").dropna(subset="against")
    assert summary["against"].tolist() == ["RLS"] * 9 + ["SVM", "SVM", "SVM+"]
    scores = scores_of(result, 50)
    for row in summary.itertuples():
        ours, theirs = scores[row.method], scores[row.against]
        assert (row.accuracy, row.gain) == pytest.approx((ours.mean(), (ours - theirs).mean()))
        if (ours - theirs).std() > 1e-9:
            assert row.p == pytest.approx(stats.ttest_rel(ours, theirs, alternative="greater")[1])


def test_the_published_figures_stand_in_their_rows(result):
    summary = result.tables["summary"]
    assert summary["published"].notna().sum() == len(summary) == 28
    assert summary.query("method == 'RLS'")["published"].tolist() == [85.19, 81.95]
    best = summary.query("method == 'RPR+LIR*'")
    assert best["published_p"].tolist() == pytest.approx([7e-5, 0.098, 9e-8, 0.049])
    assert "88.60" in str(result)
    assert "Wang and Ji" in str(result)


def test_the_curves_of_shares_run_from_rls_to_the_method(result):
    shares, means = result.tables["shares"], scores_of(result, 50).mean()
    curve = shares.query("share_of == 'columns' and method == 'RPR'")
    arms = ["RLS", *(f"RPR with {share}% of columns" for share in (20, 40, 60, 80)), "RPR"]
    assert curve["accuracy"].tolist() == pytest.approx(means[arms].tolist())
    line = plots.accuracy_by_share(shares).axes[1].containers[1].lines[0]
    assert line.get_xydata().tolist() == curve[["share", "accuracy"]].to_numpy().tolist()
