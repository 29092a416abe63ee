"""A pretrained network in PyTorch, built by timm's own code from a file of weights."""

import copy
import io
import logging
import warnings
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lupi.extras import MissingExtraError, require

_PURPOSE = "Reading images"
_OPSET = 18


class Unusable(Exception):
    """The settings name no network of timm's, or the weights do not fit it."""


def _timm() -> Any:
    try:
        return require("timm", extra="images", purpose=_PURPOSE)
    except MissingExtraError:
        raise
    except (ImportError, RuntimeError, OSError) as error:
        raise MissingExtraError(
            f"{_PURPOSE} needs timm, which does not load ({error}). Install torch and torchvision "
            "again, together and from one source"
        ) from error


def hub() -> Any:
    _timm()  # It brings the hub's client.
    return require("huggingface_hub", extra="images", purpose=_PURPOSE)


class ImageNetwork:
    """From pixels of shape [N, size, size, 3], from 0 to 255, to embeddings."""

    def __init__(self, config: dict, weights: Path, size: int, mean: tuple, std: tuple) -> None:
        timm = _timm()
        import torch

        self._size = size
        try:
            with torch.random.fork_rng(devices=[]):  # The user's random numbers go on unchanged.
                self._module = _embedder(_trunk(timm, config, weights, size), mean, std).eval()
            with torch.inference_mode():
                _, self.width = self._module(torch.zeros(1, size, size, 3)).shape
        except Exception as error:  # Each architecture, and safetensors, has its own.
            raise Unusable(" ".join(str(error).split())[:200] or repr(error)) from error

    @cached_property
    def _device(self) -> Any:
        import torch

        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._module.to(device)
        return device

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        import torch

        # TF32 would make a GPU's embeddings differ from a CPU's in the third digit.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self._module(torch.from_numpy(pixels).to(self._device)).cpu().numpy()

    def to_onnx(self) -> Any:
        require("onnxscript", extra="images", purpose="Exporting a model of images")
        import torch

        module, example = copy.deepcopy(self._module).cpu(), torch.zeros(2, *[self._size] * 2, 3)
        logger = logging.getLogger("torch.onnx")
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
                shapes = [{0: torch.export.Dim.DYNAMIC}]
                program: Any = torch.onnx.export(
                    module, (example,), dynamic_shapes=shapes, opset_version=_OPSET, verbose=False
                )
        except torch.onnx.OnnxExporterError as error:
            raise ValueError("PyTorch cannot export this model's backbone to ONNX.") from error
        finally:
            logger.setLevel(level)
        return program.model_proto


def _trunk(timm: Any, config: dict, weights: Path, size: int) -> Any:
    """The network without its classifier. Its settings can name no other file or address."""
    given, name = config.get("pretrained_cfg", config), config["architecture"]
    if not timm.is_model(name) or ":" in name:
        raise ValueError(f"this release has no architecture {name!r}.")
    kept = {key: given[key] for key in ("first_conv", "classifier") if key in given}
    classes = config.get("num_classes", given.get("num_classes", 0))
    arguments = dict(config.get("model_args", {}), num_classes=0)
    if given.get("fixed_input_size"):
        arguments["img_size"] = size
    return timm.create_model(
        name,
        pretrained=True,
        pretrained_cfg=kept | {"file": str(weights), "num_classes": classes},
        pretrained_cfg_overlay=None,
        checkpoint_path=None,
        **arguments,
    )


def _embedder(trunk: Any, mean: tuple, std: tuple) -> Any:
    import torch
    from timm.models import ResNet

    class Embedder(torch.nn.Module):
        mean: torch.Tensor
        std: torch.Tensor

        def __init__(self) -> None:
            super().__init__()
            self.trunk = trunk
            self.register_buffer("mean", 255 * torch.tensor(mean))
            self.register_buffer("std", 255 * torch.tensor(std))

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            x = ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)
            if not isinstance(self.trunk, ResNet):
                return self.trunk(x)
            # The last stage knows ImageNet's classes, and the one before it textures and shapes.
            stages = self.trunk.forward_intermediates(x, indices=2, intermediates_only=True)
            return torch.cat([stage.mean((2, 3)) for stage in stages], dim=1)

    return Embedder()
