"""Predict from an exported model with ONNX Runtime alone: no lupi, no pandas, no scikit-learn.

    lupi export model.lupi -o model.onnx
    pip install onnxruntime
    echo '{"age": 61, "town": "Graz", "seen": "2024-03-01"}' | python serve.py model.onnx

It reads a row of JSON from each line, and answers with a line of JSON. null is a missing cell.
"""

import json
import sys
from datetime import UTC, datetime

import numpy as np
import onnxruntime


def as_number(cell):
    if cell is None:
        return np.nan
    if not isinstance(cell, str):
        return cell
    moment = datetime.fromisoformat(cell)  # A date counts in days since 1970.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400


def predict(session, rows):
    """A list of dicts in, and a list of dicts out."""
    feed = {}
    for column in session.get_inputs():
        cells = [row[column.name] for row in rows]
        if column.type == "tensor(string)":
            feed[column.name] = np.array([["" if c is None else str(c)] for c in cells], object)
        else:
            feed[column.name] = np.array([[as_number(c)] for c in cells], np.float64)
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, (each.tolist() for each in session.run(None, feed)), strict=True))
    classes = outputs.pop("classes", None)
    if "probabilities" in outputs:
        shares = outputs["probabilities"]
        outputs["probabilities"] = [dict(zip(classes, row, strict=True)) for row in shares]
    return [{name: values[i] for name, values in outputs.items()} for i in range(len(rows))]


if __name__ == "__main__":
    session = onnxruntime.InferenceSession(sys.argv[1])
    for line in sys.stdin:
        print(json.dumps(predict(session, [json.loads(line)])[0]), flush=True)
