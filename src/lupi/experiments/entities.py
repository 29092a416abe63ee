"""The named-entity experiment of Haffari et al. (2008): parts of speech as hidden information."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from lupi.boosting.tagger import SequenceTagger
from lupi.experiments.datasets.conll import Corpus, Document, Sentence
from lupi.experiments.incomplete import Examples, Record, compare_models, run_seeds
from lupi.messages import Doubt, warn

_ALPHAS = (1.0, 0.3, 0.1, 0.03)


def run_entities(
    corpus: Corpus,
    *,
    n_tagged: int = 5000,
    n_untagged: int = 6000,
    seeds: Sequence[int],
    n_jobs: int | None = None,
    **solving: Any,
) -> pd.DataFrame:
    """Span F1 and losses on the test documents, for each seed, model, method and test condition.

    A seed draws the training sentences, and those among them that keep their tags. Settings are
    chosen by F1 on the development documents; a corpus without any lends the last tenth of its
    training documents.
    """
    pool, held_out = _split(corpus)
    if len(pool) < (wanted := n_tagged + n_untagged):
        n_tagged = max(1, n_tagged * len(pool) // wanted)
        n_untagged = len(pool) - n_tagged
        warn(
            Doubt(
                f"The corpus has {len(pool)} training sentences, not {wanted}: {n_tagged} keep "
                f"their tags and {n_untagged} do not."
            )
        )
    test = _rows(_sentences(corpus.test))
    tagger = SequenceTagger(hidden_alpha=0.3, tol=1e-2, **solving)
    run = partial(_run, tagger, pool, _rows(held_out), test, n_tagged, n_untagged)
    return run_seeds(run, seeds, n_jobs)


def _split(corpus: Corpus) -> tuple[list[Sentence], list[Sentence]]:
    if corpus.dev:
        return _sentences(corpus.train), _sentences(corpus.dev)
    # A file that marks no documents is cut between sentences.
    units = corpus.train if len(corpus.train) > 1 else [[one] for one in _sentences(corpus.train)]
    if len(units) < 2:
        raise ValueError("The corpus is too small to hold out sentences for tuning.")
    cut = len(units) - max(1, len(units) // 10)
    return _sentences(units[:cut]), _sentences(units[cut:])


def _run(
    tagger: SequenceTagger,
    pool: list[Sentence],
    held_out: Examples,
    test: Examples,
    n_tagged: int,
    n_untagged: int,
    seed: int,
) -> list[Record]:
    chosen = np.random.default_rng(seed).permutation(len(pool))[: n_tagged + n_untagged]
    train = _rows([pool[i] for i in chosen])
    train = train._replace(hidden=[*train.hidden[:n_tagged], *[None] * n_untagged])
    tagger = clone(tagger).set_params(random_state=seed)
    return compare_models(tagger, train, held_out, test, alphas=_ALPHAS, merit=_f1, score=_f1)


def _f1(tagger: SequenceTagger, rows: Examples) -> float:
    return tagger.evaluate(*rows)["f1"]


def _sentences(documents: list[Document]) -> list[Sentence]:
    return list(chain(*documents))


def _rows(sentences: list[Sentence]) -> Examples:
    tokens, tags, labels = zip(*sentences, strict=True)
    return Examples(tokens, labels, tags)
