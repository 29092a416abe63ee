"""What hidden attributes buy on a set of images, and what the images cost.

    python benchmarks/images.py FOLDER [--backbone NAME] [--cache DIR] [--tables DIR] [PART ...]

FOLDER is one table's folder, as gains.py describes it, whose only visible column names the images.

    gains    the design of gains.py; `linear` is tuned logistic regression on the embedding
    noise    the points that unrelated pictures add to each of `--tables`, with 100 labels
    speed    embedding against a bare timm loop, and Auto's fit on 1000 embedded rows
    memory   the peak as more and more large files are embedded
"""

import resource
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from gains import MOST_TRAINING_ROWS, Rows, argument_parser, fit_auto, fit_linear, show
from measure import seconds
from PIL import Image
from torchvision import transforms

from lupi.cells.options import FrameOptions
from lupi.columns.reading import read_frame
from lupi.images import cache
from lupi.images.backbone import Backbone

BATCH = 16


def embedded(paths, arguments, keep=True):
    options = FrameOptions(
        backbone=arguments.backbone, image_cache=arguments.cache if keep else None
    )
    return read_frame(pd.DataFrame({"image": list(map(str, paths))}), "X", options)[0]


def cells(arguments):
    """The table with its pictures embedded, and their paths."""
    table = Rows.read(arguments.folder)
    paths = [arguments.folder / name for name in table.X.iloc[:, 0]]
    return replace(table, X=embedded(paths, arguments)), paths


def gains(arguments):
    table, found = cells(arguments)[0], []
    numbers = replace(table, X=pd.DataFrame(np.stack([p.embedding for p in table.X.image])))
    for seed in range(arguments.repeats):
        rng = np.random.default_rng(seed)
        train, test = table.split(seed, rng)
        twice, labelled = table.to_label(train := train[:MOST_TRAINING_ROWS], seed)
        few, many = table[labelled], table.labelled_only_in(labelled)[train]
        fits = {
            "plain": (few, None),
            "hidden": (few, few.hidden),
            "plain on all": (many, None),
            "unlabelled": (many, many.hidden),
            "unlabelled, shuffled": (many, table[rng.permutation(train)].hidden),
            "twice": (table[twice], None),
        }
        points = {name: table[test].points(fit_auto(*fit, seed)) for name, fit in fits.items()}
        found.append(points | {"linear": numbers[test].points(fit_linear(numbers[labelled]))})
    frame = pd.DataFrame(found)
    better = frame[frame[["plain", "plain on all"]].mean().idxmax()].copy()
    for name in "unlabelled", "unlabelled, shuffled":
        frame[name] -= better
    for name in "linear", "hidden", "twice":
        frame[name] -= frame.plain
    print(frame.drop(columns="plain on all").agg(["mean", "sem"]).round(2).to_string())


def noise(arguments):
    own = cells(arguments)[0]
    tables = {"the attributes": replace(own, X=own.hidden)}
    for about in sorted(arguments.tables.glob("*/about.json")) if arguments.tables else ():
        tables[about.parent.name] = Rows.read(about.parent)
    found = {}
    for name, whole in tables.items():
        points = []
        for seed in range(arguments.repeats):
            rng = np.random.default_rng(seed)
            table = whole[rng.permutation(len(whole.y))[: len(own.y)]]
            pictures = own.X.image.to_numpy()[rng.permutation(len(own.y))[: len(table.y)]]
            train, test = table.split(seed, rng)
            _, labelled = table.to_label(train, seed)
            both = table, replace(table, X=table.X.assign(unrelated=pictures))
            points.append(
                [each[test].points(fit_auto(each[labelled], None, seed)) for each in both]
            )
        plain, beside = np.mean(points, axis=0)
        found[name] = {"plain": plain, "with pictures": beside - plain}
    show(found)


def speed(arguments):
    table, paths = cells(arguments)
    paths, backbone = paths[: 4 * BATCH], Backbone.named(arguments.backbone)
    source = "hf-hub" if backbone.revision else "local-dir"
    sized = {"img_size": backbone.size} if "vit" in backbone.name else {}
    model = timm.create_model(f"{source}:{backbone.name}", True, num_classes=0, **sized).eval()
    resize = transforms.Resize([backbone.size] * 2, transforms.InterpolationMode.BICUBIC)
    steps = resize, transforms.ToTensor(), transforms.Normalize(backbone.mean, backbone.std)
    prepare = transforms.Compose(steps)

    @torch.inference_mode()
    def bare():
        for start in range(0, len(paths), BATCH):
            files = paths[start : start + BATCH]
            model(torch.stack([prepare(Image.open(path).convert("RGB")) for path in files]))

    def ours():
        cache._memory.clear()
        embedded(paths, arguments, keep=False)

    torch.set_num_threads(1)
    times = np.empty((3, 2))
    for turn, which in np.ndindex(times.shape):
        start = time.process_time()  # With the threads that read the files.
        (ours, bare)[which]()
        times[turn, which] = 1000 * (time.process_time() - start) / len(paths)
    own, peer = np.median(times, axis=0)
    print(f"An image: {own:.1f} ms, a bare loop {peer:.1f} ms, ratio {own / peer:.2f}")
    rows = np.arange(MOST_TRAINING_ROWS)
    for count in 100, len(rows):
        some = table.labelled_only_in(rows[:count])[rows]
        (taken,) = seconds(lambda some=some: fit_auto(some, some.hidden, 0), repeats=1)
        print(f"Auto on {len(rows)} embedded rows, {count} labelled: {taken:.2f} s")


def memory(arguments):
    rng, done = np.random.default_rng(0), 0
    with tempfile.TemporaryDirectory() as folder:
        for count in 32, 32, 128:
            paths = [Path(folder, f"{done + n}.jpg") for n in range(count)]
            for path in paths:
                blocks = Image.fromarray(rng.integers(256, size=(15, 20, 3), dtype=np.uint8))
                blocks.resize((2000, 1500), Image.Resampling.NEAREST).save(path)
            embedded(paths, arguments, keep=False)
            done += count
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{count} files at once, {9 * count} MB of pixels: peak {peak:.0f} MiB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (memory, gains, noise, speed)}
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--backbone")
    parser.add_argument("--cache")
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--repeats", type=int, default=10)
    given = parser.parse_intermixed_args()
    for part in given.parts:
        parts[part](given)
