"""Which pretrained network embeds a column's pictures, and where its files are."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lupi.images import network
from lupi.messages import InputError, Option, quoted

DEFAULT = "timm/vit_small_patch14_dinov2.lvd142m"
CONFIG, WEIGHTS = "config.json", "model.safetensors"

# DINOv2 was released for 518 pixels, which take ten times as long.
_DINOV2_SIZE = 168
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Backbone:
    """A network by its `name` and `revision` on the Hugging Face hub, or by its folder.

    `digest` is the SHA-256 of its two files, one after the other. It is given the whole picture in
    a square of `size`, scaled to [0, 1], less `mean` and over `std`, and gives `width` numbers.
    """

    name: str
    revision: str
    digest: str
    size: int
    mean: tuple
    std: tuple
    width: int

    @classmethod
    def named(cls, name: str | os.PathLike | None) -> "Backbone":
        name = os.path.expanduser(name or DEFAULT)
        folder, revision = _find(name, "")
        name = name if revision else str(folder)
        try:
            config = json.loads((folder / CONFIG).read_bytes())
            given = config.get("pretrained_cfg", config)
            size = _DINOV2_SIZE if "dinov2" in config["architecture"] else given["input_size"][-1]
            mean, std = (tuple(map(float, given[key])) for key in ("mean", "std"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"The backbone {name} is not one of timm's: its {CONFIG} gives no architecture, "
                f"input size, mean and std. Such names begin with timm/, as {DEFAULT} does."
            ) from None
        found = cls(name, revision, _digest(folder), size, mean, std, 0)
        return replace(found, width=_network(found._unnamed(), folder).width)

    def open(self, elsewhere: str | os.PathLike | None = None) -> network.ImageNetwork:
        """The network, from its own place or from a copy of it."""
        name = os.path.expanduser(elsewhere or self.name)
        folder, _ = _find(name, self.revision if name == self.name else "")
        if _digest(folder) != self.digest:
            raise InputError(
                f"The backbone {name} has other weights or settings than those that the model was "
                f"trained with (SHA-256 {self.digest[:12]}...). Name a folder that has those with ",
                *(Option("backbone"), ", or train again."),
            )
        return _network(self._unnamed(), folder)

    @property
    def fingerprint(self) -> bytes:
        """The same for backbones that give the same embeddings."""
        return repr(self._unnamed()).encode()

    def _unnamed(self) -> "Backbone":
        return replace(self, name="", revision="", width=0)


@lru_cache(maxsize=4)
def _network(backbone: Backbone, folder: Path) -> network.ImageNetwork:
    config = json.loads((folder / CONFIG).read_bytes())
    try:
        return network.ImageNetwork(
            config, folder / WEIGHTS, backbone.size, backbone.mean, backbone.std
        )
    except network.Unusable as error:
        raise InputError(f"timm cannot use the backbone in {folder}: {error}") from None


def _find(name: str, revision: str) -> tuple[Path, str]:
    """The folder with the two files, and its revision if it is from the hub."""
    if revision or (_HUB_NAME.fullmatch(name) and not os.path.isdir(name)):
        return _download(name, revision)
    if absent := [file for file in (CONFIG, WEIGHTS) if not Path(name, file).is_file()]:
        fault = f"has no {absent[0]}" if os.path.isdir(name) else "is not there"
        raise InputError(
            f"The backbone's folder {name} {fault}. ",
            Option("backbone"),
            f" takes a folder with {CONFIG} and {WEIGHTS}, or a name on the Hugging Face hub, "
            f"such as {DEFAULT}.",
        )
    return Path(os.path.abspath(name)), ""


@cache
def _download(name: str, revision: str) -> tuple[Path, str]:
    hub = network.hub()
    try:
        # The hub's own cache has a folder for each revision, under that name.
        folder = Path(hub.hf_hub_download(name, CONFIG, revision=revision or None)).parent
        hub.hf_hub_download(name, WEIGHTS, revision=folder.name)
    except Exception as error:  # Those of its HTTP client share no base with its own.
        raise InputError(
            f"The backbone {quoted(name)} is no folder here, and the Hugging Face hub did not give "
            f"it ({type(error).__name__}). Check the name and the connection, or copy its {CONFIG} "
            f"and {WEIGHTS} into a folder and name that with ",
            *(Option("backbone"), "."),
        ) from error
    return folder, folder.name


def _digest(folder: Path) -> str:
    files = folder / CONFIG, folder / WEIGHTS
    return _digest_of(files, *((s.st_size, s.st_ctime_ns) for s in map(os.stat, files)))


@cache
def _digest_of(files: tuple[Path, ...], *versions: Any) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()
