"""The figures that the papers report, which are their authors' measurements and not ours.

expressions.csv and animals.csv are from the tables of Wang and Ji, "Classifier learning with
hidden information", CVPR 2015. boosting.csv is from those of Haffari, Wang, Wang, Mori and Jiao,
"Boosting with incomplete information", ICML 2008.
"""

from importlib.resources import files
from typing import Literal

import pandas as pd

WANG_JI = 'Wang and Ji, "Classifier learning with hidden information" (CVPR 2015)'
HAFFARI = 'Haffari, Wang, Wang, Mori and Jiao, "Boosting with incomplete information" (ICML 2008)'

# Wang and Ji give these apart from their tables.
P_AGAINST_SVM_PLUS = {80: 0.098, 50: 0.049}  # RPR+LIR*, by the percentage of training subjects
PAIRS_BETTER_THAN_SVM = {"SVM+": 0, "rank transfer": 5, "LIR": 19}


def figures(name: Literal["expressions", "animals", "boosting"]) -> pd.DataFrame:
    """One of the tables, as printed."""
    with files(__name__).joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file)
