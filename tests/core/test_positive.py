import numpy as np
import pytest

from lupi.core.positive import class_positions, positive_position
from lupi.core.target import Target
from lupi.messages import Option
from lupi.model_selection.scoring import scorer_for


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        ([0.0, 1.0], ["1", 1, "0.0", True, "FALSE", 2], [1, 1, 0, 1, 0, -1]),
        (np.array([False, True]), [1, "0", "TRUE", "yes"], [1, 0, 1, -1]),
        (["A", "a", "b"], ["a", "A", "B", " b."], [1, 0, 2, 2]),
        ([0, 1, 2], [True, np.float32(2)], [-1, 2]),
    ],
)
def test_a_label_is_matched_as_a_file_would_spell_it(classes, labels, expected):
    assert class_positions(classes, labels) == expected


@pytest.mark.parametrize("classes", [["ill", "well"], [1, 2], [-1, 1], [0, 1, 2]])
def test_the_positive_class_is_never_guessed(classes):
    assert positive_position(classes, None) is None
    with pytest.raises(ValueError, match="cost= is about one of the"):
        positive_position(classes, None, Option("cost"))


def test_a_score_finds_its_class_by_the_same_rule():
    assert scorer_for(Target.of(["ill", "well"]), "f1", "ILL").positive == "ill"
    assert scorer_for(Target.of(["Yes", "no"]), "f1").positive == "Yes"
