"""Print each dependency that users install, pinned to its lower bound, as constraints for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
installed = project["dependencies"] + extras["dask"] + extras["onnx"] + extras["torch"]
for requirement in installed + [each for each in extras["test"] if each.startswith("onnxruntime")]:
    name, bound = requirement.partition(";")[0].split(">=")
    print(f"{name}=={bound}")
