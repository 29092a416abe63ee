import pickle

from lupi.cli.flags import worded
from lupi.messages import Note, Option, Quote


def test_a_message_reads_with_and_without_its_quotes():
    advice = Quote(Option("missing", "A7"), Option("missing"))
    note = Note("It holds codes", Quote(", such as 'A7'"), ". Pass ", advice, ".")
    note = pickle.loads(pickle.dumps(note))  # As from a worker.
    assert str(note) == "It holds codes, such as 'A7'. Pass missing='A7'."
    assert worded(note) == "It holds codes, such as 'A7'. Pass --missing A7."
    assert worded(note, quotes=False) == "It holds codes. Pass --missing."
