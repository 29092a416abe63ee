import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lupi.experiments.significance import against, one_tailed_p


@pytest.mark.parametrize("shift", [-1, 0.1, 3])
def test_the_papers_test_is_a_one_tailed_paired_t_test(shift):
    baseline, noise = np.random.default_rng(0).normal(size=(2, 20))
    scores = baseline + noise + shift
    result = against(pd.Series(scores), pd.Series(baseline), test_over_train=0.25)
    paper = stats.ttest_rel(scores, baseline, alternative="greater")
    assert result["p"] == pytest.approx(paper.pvalue, rel=1e-6)
    assert result["gain"] / result["gain_se"] == pytest.approx(paper.statistic)
    widened = paper.statistic / np.sqrt(1 + 20 * 0.25)
    assert result["p_corrected"] == pytest.approx(stats.t.sf(widened, 19), rel=1e-6)


def test_equal_scores_are_neither_better_nor_worse_and_no_spread_gives_no_test():
    assert one_tailed_p(pd.Series([0.0, 1e-14, 0.0])) == 0.5
    assert np.isnan(one_tailed_p(pd.Series([2.0])))
    assert np.isnan(one_tailed_p(pd.Series([0.3, 0.1 + 0.2])))
