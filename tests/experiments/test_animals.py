import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.svm import SVC

from lupi.core.data import TrainingData
from lupi.experiments import animals, plots
from lupi.experiments.attributes import predict_attributes
from lupi.experiments.datasets.awa import TEST_CLASSES, read_awa
from lupi.experiments.study import Study
from tests.experiments.datasets.corpus_trees import write_awa, write_numbers


def scores(tree):
    corpus = read_awa(tree)
    return predict_attributes(corpus, corpus.images(TEST_CLASSES))


def test_attribute_scores_are_learnt_from_the_other_classes_alone(tmp_path):
    corpus = read_awa(write_awa(tmp_path, others=20))
    rows = [corpus.classes.index(name) for name in TEST_CLASSES]
    before = scores(tmp_path)
    assert roc_auc_score(corpus.class_attributes[rows].repeat(6, axis=0), before) > 0.9
    corpus.class_attributes[rows] = 0
    write_numbers(tmp_path / "predicate-matrix-binary.txt", corpus.class_attributes)
    assert_array_equal(scores(tmp_path), before)


def test_attribute_scores_use_every_kind_of_histogram_that_is_complete(tmp_path):
    features = write_awa(tmp_path, descriptors=("surf-hist", "cq-hist")) / "Features"
    both = scores(tmp_path)
    (features / "cq-hist/rat/rat_0001.txt").unlink()
    with pytest.raises(ValueError, match="cq-hist does not hold the images of surf-hist"):
        scores(tmp_path)
    shutil.rmtree(features / "cq-hist/rat")
    assert not np.allclose(scores(tmp_path), both)
    shutil.rmtree(features / "surf-hist/other+0")
    with pytest.raises(ValueError, match="scores="):
        scores(tmp_path)


def test_a_draw_has_the_papers_sizes_and_parts_the_groups():
    y = np.arange(900) % 3
    study = Study(TrainingData.of(np.zeros((900, 1)), y, groups=np.arange(900) // 7))
    train, test = animals.pair_split(study, (0, 2), np.random.default_rng(0))
    assert np.bincount(y[train]).tolist() == [50, 0, 50]
    assert np.bincount(y[test]).tolist() == [200, 0, 200]
    fewer = animals.pair_split(study, (0, 2), np.random.default_rng(0), test_rows=100)[1]
    assert np.bincount(y[fewer]).tolist() == [100, 0, 100]
    assert not set(study.groups[train]) & set(study.groups[test])
    with pytest.raises(ValueError, match="none of the 50 rows of '0'"):
        animals.pair_split(Study(study.data.take(np.arange(150))), (0, 2), np.random.default_rng(0))


def test_the_published_table_gives_the_papers_totals():
    pairs = animals.published_pairs()
    ours = pairs.assign(average_precision=0.0, gain=0.0, p=0.5, p_corrected=0.5)
    summary = animals.summarize(ours)
    assert summary["published"].tolist() == pytest.approx([87.54, 87.28, 87.92, 88.13], abs=0.01)
    # The first two are reported as 4 and 2, but SVM+ is best only on giant panda against leopard.
    assert summary["published_wins"].tolist() == [5, 1, 13, 27]


def test_all_45_pairs_stand_beside_their_published_figures(tmp_path, monkeypatch):
    write_numbers(tmp_path / "scores.txt", np.random.default_rng(0).normal(size=(200, 5)))
    study = animals.read_study(write_awa(tmp_path, 20, 0, bins=4), tmp_path / "scores.txt")
    assert not study.original
    arms = {name: replace(arm, grid={}) for name, arm in animals.methods(study).items()}
    monkeypatch.setattr(animals, "methods", lambda _: arms)
    monkeypatch.setattr(animals, "TRAINING_ROWS", 8)
    result = animals.reproduce_animals(replace(study, original=True), repeats=2)

    pairs = result.tables["pairs"]
    assert pairs["published"].notna().sum() == len(pairs) == 180
    assert pairs.iloc[0][["first", "second", "published"]].tolist() == [*TEST_CLASSES[:2], 88.88]
    assert "(88.88)" in str(result)
    summary, lir = result.tables["summary"].set_index("method"), pairs.query("method == 'LIR'")
    assert summary.loc["LIR", "better"] == (lir["p"] < 0.05).sum()
    assert summary.loc["LIR", "published_better"] == 19
    bars = plots.gain_by_pair(pairs).axes[2].patches
    assert [bar.get_width() for bar in bars] == pytest.approx(lir["gain"].tolist())

    # "pig" sorts after "hippopotamus" and before "rat", and is the positive class of both pairs.
    X, y, splits = (
        study.data.X,
        study.data.target.labels,
        result.tables["splits"].query("method == 'SVM'"),
    )
    for second in ("hippopotamus", "rat"):
        pair = [study.data.target.classes.tolist().index(name) for name in ("pig", second)]
        train, test = animals.pair_split(study, pair, np.random.default_rng([0, *pair]))
        svm = SVC(kernel="linear", tol=1e-6).fit(X[train], y[train] == "pig")
        expected = average_precision_score(y[test] == "pig", svm.decision_function(X[test]))
        found = splits.query(f"first == 'pig' and second == '{second}' and repeat == 0")
        assert found["average_precision"].item() == pytest.approx(100 * expected, abs=0.5)
