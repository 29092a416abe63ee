"""The demo's table: the Wisconsin breast cancer data (Wolberg, Street and Mangasarian, 1995)."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from lupi.io.tables.dataset import Dataset, Roles, make_dataset
from lupi.io.tables.options import ReadOptions
from lupi.io.tables.sources import frame_source
from lupi.io.tables.table import Table

TARGET, HIDDEN = "diagnosis", "worst_*"
_LABELLED = 100

STORY = f"""\
569 breast masses (Wolberg, Street and Mangasarian, 1995), measured on images of cell nuclei.
Suppose that a clinic will have only the 10 averages over the nuclei, while the study also has the
10 measures of the worst nuclei, and a confirmed diagnosis for {_LABELLED} masses.
Does training with the hidden measures give a better model of the averages?"""


def demo_dataset() -> Dataset:
    source = replace(frame_source(demo_table()), name="Breast cancer")
    roles = Roles(TARGET, hidden=(HIDDEN,), ignore=("id",))
    return make_dataset(Table(source, ReadOptions()), roles, ReadOptions())


def demo_table() -> pd.DataFrame:
    data = load_breast_cancer(as_frame=True)
    table = data.data.filter(regex="^(mean|worst) ").rename(columns=lambda n: n.replace(" ", "_"))
    labelled = np.random.default_rng(0).permutation(len(table)) < _LABELLED
    table.insert(0, "id", np.arange(1, len(table) + 1))
    table[TARGET] = np.where(labelled, data.target_names[data.target], "")
    return table
