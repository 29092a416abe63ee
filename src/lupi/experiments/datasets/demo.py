"""The demo's table: handwritten digits (Alpaydin and Kaynak, 1998), as scikit-learn has them."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

TARGET, HIDDEN = "digit", "bottom_*"
_LABELLED = 200

STORY = f"""\
Is a handwritten digit odd or even? Suppose that the model will see only the top half of each
digit. For training we have 1,797 whole scans (Alpaydin and Kaynak, 1998), and labels for
{_LABELLED} of them. Does training with the bottom halves give a better model of the top halves?
This is a favourable case: few labels, and many unlabelled rows with telling hidden columns."""


def demo_table() -> pd.DataFrame:
    pixels, digits = load_digits(return_X_y=True)
    names = [f"{half}_{n + 1}" for half in ("top", "bottom") for n in range(32)]
    table = pd.DataFrame(pixels.astype(int), columns=names)
    labelled = np.random.default_rng(0).permutation(len(table)) < _LABELLED
    table.insert(0, TARGET, np.where(labelled, np.where(digits % 2, "odd", "even"), ""))
    table.insert(0, "id", np.arange(1, len(table) + 1))
    return table
