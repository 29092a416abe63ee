"""The picture in a file, whatever form it was saved in."""

import re
import struct
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL import Image

MAX_PIXELS = 80_000_000
ENDING = re.compile(r"\.(jpe?g|jfif|png|tiff?|webp|bmp|gif)$", re.I)
# Of Pillow's other formats, some run a program on the file.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
_DAMAGE = (OSError, SyntaxError, EOFError, ValueError, TypeError, IndexError, struct.error)


class Unreadable(Exception):
    """The text completes a sentence that begins with the file's name."""


def read_pixels(path: Path, size: int) -> np.ndarray:
    """The whole picture, upright and on white, as float32 RGB from 0 to 255 in a square."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    too_large = Unreadable(f"has more than {MAX_PIXELS:,} pixels")
    try:
        # Given a path, Pillow maps a plain grey TIFF into memory, and garbles one that is turned.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if _is_stack(image):
                raise Unreadable("holds several pictures")
            ImageOps.exif_transpose(image, in_place=True)
            square = _plain(image).resize((size, size), Image.Resampling.BICUBIC)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise Unreadable("is no JPEG, PNG, TIFF, WebP, BMP or GIF image") from None
    except _DAMAGE as error:
        raise Unreadable(f"is damaged ({error})") from None
    values = np.asarray(square, dtype=np.float32).clip(0, 255)
    return values if values.ndim == 3 else np.repeat(values[..., None], 3, axis=2)


def _is_stack(image: "Image.Image") -> bool:
    """Smaller further frames are previews. So are a phone's, which make its JPEG an MPO."""
    if image.format == "MPO" or getattr(image, "n_frames", 1) == 1:
        return False
    first = image.size
    image.seek(1)
    second = image.size
    image.seek(0)
    return second[0] >= first[0]


def _plain(image: "Image.Image") -> "Image.Image":
    """As RGB, or as grey in floats if 8 bits would lose levels."""
    from PIL import Image

    if image.mode[0] in "IF":  # Pillow's own conversion clips these at 255.
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= white:
            raise Unreadable(f"has values outside 0 (black) to {white:,} (white)")
        grey = values.astype(np.float32) * np.float32(255 / white)
        whole = grey.round()
        return Image.fromarray(whole.astype(np.uint8) if abs(grey - whole).max() < 1e-3 else grey)
    if "transparency" in image.info or image.mode[-1] in "Aa":
        white_page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white_page, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
