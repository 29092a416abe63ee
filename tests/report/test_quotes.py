import pickle

from lupi.cli.flags import worded
from lupi.messages import Note, Option, Quote, quoted


def test_a_message_reads_with_and_without_its_quotes():
    advice = Quote(Option("missing", "A7"), Option("missing"))
    note = Note("It holds codes", Quote(", such as 'A7'"), ". Pass ", advice, ".")
    note = pickle.loads(pickle.dumps(note))  # As from a worker.
    assert str(note) == "It holds codes, such as 'A7'. Pass missing='A7'."
    assert worded(note) == "It holds codes, such as 'A7'. Pass --missing A7."
    assert worded(note, quotes=False) == "It holds codes. Pass --missing."


def test_a_quoted_name_keeps_its_end_and_its_spelling():
    assert quoted("question " * 20 + "waiting").endswith("question waiting'")
    assert quoted("\u0645\u06cc\u200c\u062e") == "'\u0645\u06cc\u200c\u062e'"
    assert quoted("a\u200c\x07") == r"'a\u200c\x07'"  # Here it is a stray, and worth seeing.
    assert [quoted(each) for each in (3.0, 3.5, "3.0")] == ["'3'", "'3.5'", "'3.0'"]
