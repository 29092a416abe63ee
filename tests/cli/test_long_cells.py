"""A message shows only the start of a long cell, wherever the cell stands."""

import pytest

from tests.tables.samples import patients

TABLE = patients().drop(columns="id").astype(str)
FIT = ["--target", "outcome", "--method", "plain", "--param", "alpha=1", "-o", "m.lupi"]
LONG = "word " * 2000 + "end"


@pytest.mark.parametrize("column", ["dose", "town", "seen", "outcome"])
def test_a_long_cell_is_cut(run, column):
    TABLE.to_csv("good.csv", index=False)
    TABLE.assign(**{column: [LONG, *TABLE[column][1:]]}).to_csv("bad.csv", index=False)
    assert run("fit", "good.csv", *FIT).code == 0
    for command in (["evaluate", "m.lupi", "bad.csv"], ["fit", "bad.csv", *FIT]):
        result = run(*command)
        assert "word " * 30 not in result.err + result.out


@pytest.mark.parametrize(
    "form", ["{long}\n{table}", "{table}\n{long}\n", "{long}{table}", "{long}\n1\n2\n"]
)
def test_a_long_title_note_or_name_is_cut(run, tmp_path, form):
    text = form.format(long=LONG, table=TABLE.assign(age="1").to_csv(index=False))
    (tmp_path / "bad.csv").write_text(text.replace("\n1,", "\nx,", 1), encoding="utf-8")
    result = run("fit", "bad.csv", *FIT)
    assert "word word" in result.err
    assert "word " * 30 not in result.err + result.out
