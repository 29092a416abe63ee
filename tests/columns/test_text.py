import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

import lupi
from lupi.core.encoding import fit_encoder
from lupi.messages import Note
from lupi.registry import METHODS, make_estimator

pytestmark = pytest.mark.filterwarnings("ignore::lupi.messages.Note")

SCRIPTS = {
    "english": (" ", ["worse", "better"], "the patient was seen on ward today by nurse and doctor"),
    "chinese": ("", ["恶化", "好转"], "病人 今天 在 病房 由 护士 和 医生 检查 记录"),
    "thai": ("", ["แย่ลง", "ดีขึ้น"], "ผู้ป่วย วันนี้ ที่ ห้อง โดย พยาบาล และ หมอ ตรวจ"),
    "hindi": (" ", ["कमी", "काम"], "मरीज़ को आज वार्ड में नर्स और डॉक्टर ने देखा"),
}


def notes(script="english", n_rows=120, seed=0):
    """Notes whose one telling word gives the label."""
    space, telling, others = SCRIPTS[script]
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    words = ([*rng.choice(others.split(), 6), telling[label]] for label in y)
    return pd.DataFrame({"note": [space.join(rng.permutation(each)) for each in words]}), y


@pytest.mark.parametrize("script", SCRIPTS)
def test_visible_text_is_recognized_and_learnt_from(script):
    with pytest.warns(Note, match="learning from the words of 'note'"):
        model = lupi.AutoClassifier(use_hidden=False).fit(*notes(script))
    assert model.score(*notes(script, seed=1)) > 0.95


def test_few_texts_keep_the_distances_of_scikit_learns_tf_idf():
    frame, _ = notes(n_rows=40)
    tf_idf = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    expected = tf_idf.fit_transform(frame["note"]).toarray()
    expected -= expected.mean(axis=0)
    found = fit_encoder(frame)[1]
    scale = np.sum(found**2) / np.sum(expected**2)
    assert_allclose(found @ found.T, scale * expected @ expected.T, atol=1e-4)


def test_a_blank_is_missing_and_unknown_words_count_for_nothing():
    frame, _ = notes()
    encoder = fit_encoder(frame)[0]
    first = frame["note"][0]
    found = encoder.transform(pd.DataFrame({"note": [None, " ", first, f"{first.upper()}, zzz!"]}))
    assert not found[:2].any()
    assert_allclose(found[3], found[2])


@pytest.mark.parametrize(("cells", "words"), [(["a c", "b c"], ("c",)), (["!", "..."], ())])
def test_a_column_can_be_declared_free_text(cells, words):
    frame = pd.DataFrame({"size": range(6), "note": cells * 3})
    frame.attrs["free_text"] = ["note"]
    assert fit_encoder(frame.iloc[:4])[0].schema.column(1).vocabulary == words


@pytest.mark.filterwarnings("ignore::lupi.HiddenInformationWarning")
@pytest.mark.parametrize("name", METHODS)
def test_every_method_takes_hidden_text_and_can_be_saved(name, tmp_path):
    hidden, y = notes(n_rows=60)
    X = np.random.default_rng(0).normal(size=(60, 3)) + 2 * y[:, None]
    model = make_estimator(name).fit(X, y, hidden=hidden)
    lupi.save(model, tmp_path / "model.lupi")
    assert_array_equal(lupi.load(tmp_path / "model.lupi").predict(X), model.predict(X))
    assert name == "svm-plus" or model.score(X, y) > 0.8


@pytest.mark.parametrize("visible", [False, True])
def test_a_saved_auto_model_holds_the_words_of_visible_text_only(visible, tmp_path):
    table, y = notes()
    table = table.assign(y=y, size=np.random.default_rng(0).normal(y))
    roles = {"free_text": "note"} if visible else {"hidden": "note"}
    model = lupi.TableModel().fit(table, target="y", **roles)
    lupi.save(model, tmp_path / "model.lupi")
    assert_array_equal(lupi.load(tmp_path / "model.lupi").predict(table), model.predict(table))
    with zipfile.ZipFile(tmp_path / "model.lupi") as archive:
        assert any(b"nurse" in archive.read(name) for name in archive.namelist()) == visible
