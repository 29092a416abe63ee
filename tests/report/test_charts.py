import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin

import lupi
from lupi.report.axes import Axis


@given(st.floats(-1e3, 1e3), st.floats(0, 1e3), st.integers(-12, 12))
def test_an_axis_holds_its_values_and_each_label_names_its_tick(start, span, exponent):
    values = np.array([start, start + span, np.nan]).round(6) * 10.0**exponent
    axis = Axis.over("", values)
    assert 0 < axis.percent(values[0]) <= axis.percent(values[1]) < 100
    for value, label in axis.ticks:
        assert -0.01 <= axis.percent(value) <= 100.01
        read = float(label.replace(",", ""))
        assert axis.percent(read) == pytest.approx(axis.percent(value), abs=0.5)


@pytest.mark.parametrize("unit", ["s", "min", "h", "D", "30D", "365D"])
def test_each_label_of_a_time_axis_is_the_time_at_its_tick(unit):
    times = pd.date_range("2019-03-05", periods=40, freq=unit).to_numpy("datetime64[s]")
    axis = Axis.of_times("", times.astype(float))
    assert axis.ticks
    for value, label in axis.ticks:
        read = pd.Timestamp(label).timestamp()
        assert axis.percent(read) == pytest.approx(axis.percent(value), abs=0.5)


class ByStay(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.feature_names_in_, self.n_features_in_ = X.columns.to_numpy(object), X.shape[1]
        return self

    def predict(self, X):
        return X["stay"].dt.days.to_numpy() + X["x"].to_numpy()


def test_many_rows_each_get_their_reasons_and_a_duration_gets_an_axis():
    X = pd.DataFrame({"stay": pd.to_timedelta(range(21), "D"), "x": 0.0}, index=range(100, 121))
    page = lupi.explain(ByStay().fit(X, X["x"]), X).to_html()
    assert all(text in page for text in ("Row 120: the highest", "Row 100: the lowest", "Hours"))
    row = page[page.index("<bdi>113</bdi>") : page.index("<bdi>114</bdi>")]
    assert all(text in row for text in (">13.000<", ">+3.000<", "13 days"))
