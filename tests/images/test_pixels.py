import numpy as np
import pytest
from PIL import Image

from lupi.images.pictures import find_file
from lupi.images.pixels import Unreadable, read_pixels

BLOCKS = np.random.default_rng(0).integers(0, 256, (3, 4, 3), dtype=np.uint8)
COLOUR = Image.fromarray(BLOCKS.repeat(16, axis=0).repeat(16, axis=1))
GREY = COLOUR.convert("L")
DEEP = np.asarray(GREY).astype(np.uint16) * 257


def expected(image):
    return np.asarray(image.convert("RGB").resize((20, 20), Image.Resampling.BICUBIC))


@pytest.fixture
def saved(tmp_path):
    def saved(image, ending, **settings):
        image.save(path := tmp_path / f"a.{ending}", **settings)
        return read_pixels(path, 20)

    return saved


@pytest.mark.parametrize(
    ("image", "ending", "original"),
    [
        *((COLOUR, ending, COLOUR) for ending in ("png", "tif", "bmp", "gif", "webp")),
        (COLOUR.quantize(), "png", COLOUR),
        (COLOUR.convert("RGBA"), "png", COLOUR),
        (COLOUR.convert("CMYK"), "tif", COLOUR),
        (GREY, "png", GREY),
        (GREY.convert("LA"), "png", GREY),
        (GREY.convert("1"), "tif", GREY.convert("1")),
        (Image.fromarray(DEEP), "png", GREY),
        (Image.fromarray(DEEP), "tif", GREY),
        (Image.fromarray(DEEP.astype(">u2")), "tif", GREY),
        (Image.fromarray(np.asarray(GREY, np.float32) / 255), "tif", GREY),
    ],
)
def test_every_lossless_form_gives_the_same_pixels(saved, image, ending, original):
    np.testing.assert_array_equal(saved(image, ending, lossless=True), expected(original))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_jpeg_differs_only_by_its_compression(saved, mode):
    pixels = saved(COLOUR.convert(mode), "jpg", quality=98, subsampling=0)
    assert abs(pixels - expected(COLOUR)).max() <= 3


@pytest.mark.parametrize("ending", ["png", "tif", "webp", "jpg"])
@pytest.mark.parametrize(("orientation", "turn"), [(3, 180), (6, 90), (8, 270)])
@pytest.mark.parametrize("image", [COLOUR, GREY])
def test_a_picture_is_turned_as_its_exif_says(saved, image, ending, orientation, turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    settings = {"quality": 98, "subsampling": 0} if ending == "jpg" else {"lossless": True}
    pixels = saved(image.rotate(turn, expand=True), ending, exif=exif, **settings)
    assert abs(pixels - expected(image)).max() <= 3 * (ending == "jpg")


def test_what_is_transparent_is_white_whatever_lies_beneath(saved):
    clear = COLOUR.convert("RGBA")
    clear.putalpha(0)
    assert (saved(clear, "png") == 255).all()
    assert (saved(Image.new("P", (9, 9)), "png", transparency=0) == 255).all()


def test_twelve_bits_in_sixteen_keep_their_levels(saved):
    low, high = (saved(Image.fromarray(np.full((9, 9), v, np.uint16)), "png") for v in (900, 901))
    np.testing.assert_allclose(high - low, 1 / 257, rtol=1e-3)


def test_a_preview_is_no_second_picture_but_a_stack_is_refused(saved):
    pixels = saved(COLOUR, "tif", save_all=True, append_images=[COLOUR.reduce(4)])
    np.testing.assert_array_equal(pixels, expected(COLOUR))
    with pytest.raises(Unreadable, match="several pictures"):
        saved(COLOUR, "tif", save_all=True, append_images=[COLOUR])


def test_values_without_a_known_white_are_refused(saved):
    with pytest.raises(Unreadable, match="outside 0"):
        saved(Image.fromarray(np.full((9, 9), 7.5, np.float32)), "tif")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 14_000])
def test_too_many_pixels_are_refused(saved, side):
    with pytest.raises(Unreadable, match="more than 80,000,000 pixels"):
        saved(Image.new("1", (side, side)), "tif", compression="packbits")


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "webp", "gif", "bmp"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, ending):
    COLOUR.save(path := tmp_path / f"a.{ending}")
    content = path.read_bytes()
    for length in 0, 10, 40, len(content) // 2:
        path.write_bytes(content[:length])
        with pytest.raises(Unreadable):
            read_pixels(path, 20)


def test_names_from_other_systems_are_found(tmp_path):
    (tmp_path / "a").mkdir()
    (path := tmp_path / "a" / "cafe\u0301  1.JPG").touch()
    assert find_file("a\\caf\u00e9  1.jpg", tmp_path).samefile(path)
    assert find_file(str(path), tmp_path / "elsewhere") == path
    assert find_file("a", tmp_path) is find_file("b\0" * 300, tmp_path) is None
    assert find_file(f"/{path}", tmp_path) is None  # On Windows, this names a server.
