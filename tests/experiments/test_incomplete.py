import numpy as np
import pandas as pd
import pytest

from lupi.experiments.datasets.conll import Corpus, Sentence
from lupi.experiments.entities import run_entities
from lupi.experiments.objects import run_objects
from tests.boosting.problems import make_bags, make_sentences

KEYS = ["seed", "model", "method", "hidden_at_test"]
SETTINGS = ["alpha", "observed_weight", "hidden_given_label"]


def documents(n_sentences, seed):
    X, y, tags = make_sentences(n_sentences, seed)
    sentences = list(map(Sentence, X, tags, y))
    return [sentences[start : start + 5] for start in range(0, n_sentences, 5)]


def test_entities():
    corpus = Corpus(documents(80, 0), documents(30, 1), documents(60, 2))
    sizes = {"n_tagged": 30, "n_untagged": 40, "seeds": [7]}
    table = run_entities(corpus, **sizes)
    assert len(table) == len(table[KEYS].drop_duplicates()) == 20
    score = table.set_index(KEYS)["score"][7]["normalized"]
    assert score["method", "yes"] > score["method", "no"] + 3
    assert score["BL2", "yes"] == score["BL2", "no"]
    normalized = table[table["model"] == "normalized"]
    np.testing.assert_allclose(normalized["loss"], normalized["log_loss"])

    other = run_entities(corpus._replace(test=documents(60, 3)), **sizes)
    pd.testing.assert_frame_equal(other[SETTINGS], table[SETTINGS])
    assert not other["score"].equals(table["score"])


def test_a_small_corpus_without_development_documents():
    with pytest.warns(UserWarning, match="45 training sentences, not 11000: 20 keep"):
        table = run_entities(Corpus(documents(50, 0), [], documents(20, 1)), seeds=[0])
    assert table["score"].min() > 50


def test_objects():
    bags, y, flags = make_bags(45, sizes=(16, 17))
    bags = [bag + 3 * np.eye(4)[label] for bag, label in zip(bags, y, strict=True)]
    table = run_objects(bags, np.array(list("abc"))[y], flags, seeds=[0])
    assert len(table) == len(table[KEYS].drop_duplicates()) == 20
    assert table["score"].median() > 80


def test_the_papers_updates_can_be_chosen():
    images = make_bags(15, sizes=(16, 17))
    parallel, sequential = (
        run_objects(*images, solver=solver, max_iter=1, seeds=[0])
        for solver in ("parallel", "sequential")
    )
    assert not parallel["converged"].any()
    assert (parallel["log_loss"] != sequential["log_loss"]).all()


def test_a_class_of_too_few_images_is_named():
    with pytest.raises(ValueError, match="images; at least 5 are needed"):
        run_objects(*make_bags(9), seeds=[0])
