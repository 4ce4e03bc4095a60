"""Train the drone workload's two networks.

    pip install "target-sim[train]"
    python tools/train_drone.py --data ../shared/data

`--validate` keeps a fifth of the training photographs out, reports on them and writes nothing.
The test splits are never read here; `target-sim reproduce drone` scores them.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from host.workloads.drone import datasets, figures, networks, reference
from host.workloads.drone.figures import Pose
from host.workloads.drone.networks import Layer, Network
from host.workloads.model_files import save_model

INPUT_SCALE = 1 / 64
RENDERED_WINDOWS = 1200
Batch = tuple[np.ndarray, np.ndarray]


def torch_model(network: Network, dropout: float) -> nn.Sequential:
    """Batch normalisation helps training only: `export` folds it into the weights."""
    modules: list[nn.Module] = []
    for layer in network.layers:
        width, rows, columns, inputs = layer.weights.shape
        if not layer.padding and modules:
            modules.append(nn.Dropout(dropout))
        modules.append(nn.Conv2d(inputs, width, (rows, columns), layer.stride, layer.padding))
        if layer is not network.layers[-1]:
            modules += [nn.BatchNorm2d(width), *[nn.MaxPool2d(3, 2, 1)] * layer.pool, nn.ReLU()]
    return nn.Sequential(*modules, nn.Flatten()).to(memory_format=torch.channels_last)


def export(model: nn.Sequential, network: Network, pictures: np.ndarray) -> Network:
    """The trained weights, with each layer's range measured on `pictures`."""
    modules = list(model.eval())
    folded = [
        nn.utils.fuse_conv_bn_eval(module, after) if isinstance(after, nn.BatchNorm2d) else module
        for module, after in pairwise(modules)
        if isinstance(module, nn.Conv2d)
    ]
    layers = [
        replace(
            layer,
            weights=module.weight.detach().permute(0, 2, 3, 1).numpy().copy() * (1 if index else INPUT_SCALE),
            bias=module.bias.detach().numpy().copy(),
        )
        for index, (layer, module) in enumerate(zip(network.layers, folded, strict=True))
    ]
    outputs = networks.activations(Network(network.mean, layers), pictures)
    peaks = [float(np.quantile(np.abs(output), 0.9999)) for output in outputs]
    return Network(
        network.mean, [replace(layer, peak=peak) for layer, peak in zip(layers, peaks, strict=True)]
    )


def fit(
    model: nn.Sequential,
    network: Network,
    batch: Callable[[], Batch],
    steps: int,
    review: Callable[[np.ndarray], None] = lambda doubts: None,
) -> Network:
    """`review` hears how much probability each example of the last batch gave to wrong classes."""
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.15)
    total = 0.0
    for step in range(1, steps + 1):
        pictures, labels = batch()
        inputs = torch.from_numpy((pictures.astype(np.float32) - network.mean) * INPUT_SCALE)
        scores = model(inputs.permute(0, 3, 1, 2))
        loss = nn.functional.cross_entropy(scores, torch.from_numpy(labels), label_smoothing=0.03)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        review(1 - scores.detach().softmax(1).numpy()[np.arange(len(labels)), labels])
        total += loss.item()
        if step % 500 == 0:
            click.echo(f"step {step} of {steps}: loss {total / 500:.4f}")
            total = 0
    return export(model, network, np.concatenate([batch()[0] for _ in range(4)]))


def gabor_filters(count: int) -> torch.Tensor:
    """Oriented edges and bars: a start that so few photographs would take long to find."""
    filters = []
    for index in range(count):
        wavelength, phase = [(6, np.pi / 2), (6, -np.pi / 2), (5, 0)][index // 8 % 3]
        kernel = cv2.getGaborKernel((11, 11), 1.8, np.pi * index / 8, wavelength, 0.7, phase)
        kernel -= kernel.mean()
        filters.append(np.stack([kernel / np.linalg.norm(kernel)] * 3))
    return torch.tensor(np.array(filters), dtype=torch.float32)


def rendered_window(rng: Generator, scenery: np.ndarray, person: bool) -> np.ndarray:
    """A figure in a command pose, which the photographs lack, or a heap of its colours that is no person."""
    scene = cv2.resize(scenery, (192, 256))
    if rng.random() < 0.5:
        scene = cv2.addWeighted(scene, 0.25, np.full_like(scene, rng.uniform(40, 220)), 0.75, 0)
    stance = figures.random_stance(rng, Pose(rng.integers(len(Pose))))
    parts = figures.draw_parts(figures.Body.draw(rng), replace(stance, lean=np.clip(stance.lean, -8, 8)), 140)
    _, y, width, height = cv2.boundingRect(parts)
    if not person:
        parts[:] = 0
        for part in rng.integers(1, 6, rng.integers(1, 5)):
            centre, axes = rng.integers(70, 170, 2).tolist(), rng.integers(8, 55, 2).tolist()
            corners = cv2.ellipse2Poly(
                centre, axes, int(rng.integers(180)), 0, 360, int(rng.choice([20, 90]))
            )
            cv2.fillConvexPoly(parts, corners, int(part))
    colours = figures.random_clothes(rng)
    if rng.random() < 0.15:
        colours[:] = colours[figures.SHIRT]
    figures.paint(rng, scene, parts, colours, 96, 128 + len(parts) // 2 - y - height // 2)
    # The paper's build stretches the box to the window, and ours keeps the proportions.
    size = (int(1.25 * (width if rng.random() < 0.3 else height / 2)), int(1.25 * height))
    return cv2.resize(cv2.getRectSubPix(scene, size, (96, 128)), (64, 128), interpolation=cv2.INTER_AREA)


def vary(rng: Generator, window: np.ndarray, person: bool) -> np.ndarray:
    """The window as another camera and another box would have shown it."""
    u = rng.random(12)
    zoom = 0.9 + 0.28 * u[0] if person else 0.85 + 1.2 * u[0] ** 2
    warp = cv2.getRotationMatrix2D((0, 0), 12 * (u[1] - 0.5) * (1 if person else 3), zoom)
    warp[0] *= (0.88 + 0.45 * u[2] ** 2) * (1 if u[3] < 0.5 else -1)
    warp[1] *= 1 if person or u[4] < 0.75 else -1
    centre = np.array([31.5, 63.5])
    warp[:, 2] = centre - warp[:, :2] @ centre + (u[5:7] - 0.5) * (9 if person else 40)
    window = cv2.warpAffine(window, warp, (64, 128), borderMode=cv2.BORDER_REFLECT)
    if u[7] < 0.15:
        window = cv2.GaussianBlur(window, (5, 5), 0.5 + 5 * u[7])
    saturation, contrast = 1.5 * u[8], 0.55 + 0.85 * u[9]
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * contrast * rng.normal(1, 0.05, (3, 1))
    if u[10] < 0.25:
        mix = rng.permutation(mix)
    return cv2.transform(window, np.column_stack([mix, [110 * (1 - contrast) + 60 * (u[11] - 0.5)] * 3]))


def train_person(windows: np.ndarray, labels: np.ndarray, steps: int) -> Network:
    rng = np.random.default_rng(0)
    people, scenery = windows[labels == 1], windows[labels == 0]
    drawn = [
        np.array([rendered_window(rng, scenery[rng.integers(len(scenery))], person) for _ in range(count)])
        for person, count in ((True, RENDERED_WINDOWS), (False, RENDERED_WINDOWS // 2))
    ]

    def pick(source: np.ndarray, person: bool) -> np.ndarray:
        return vary(rng, source[rng.integers(len(source))], person)

    # Most scenery is dismissed at once, so photographs are drawn by how much doubt they last left.
    doubt = np.full(len(windows), 0.3)
    chosen = np.zeros(0, int)

    def review(doubts: np.ndarray) -> None:
        doubt[chosen] += 0.3 * (doubts[: len(chosen)] - doubt[chosen])

    def photograph(index: int) -> np.ndarray:
        window = vary(rng, windows[index], labels[index])
        if rng.random() < 0.4:  # Other scenery shows through, or hides a part.
            other = pick(scenery, False)
            if rng.random() < 0.5:
                share = rng.uniform(0.1, 0.35)
                return cv2.addWeighted(window, 1 - share, other, share, 0)
            top, left, rows, columns = rng.integers((0, 0, 16, 10), (110, 54, 48, 30))
            patch = np.s_[top : top + rows, left : left + columns]
            window[patch] = other[patch]
        return window

    def batch() -> Batch:
        nonlocal chosen
        odds = [(0.03 + doubt) * (labels == label) for label in (1, 0)]
        chosen = np.concatenate(
            [rng.choice(len(doubt), count, p=p / p.sum()) for p, count in zip(odds, (21, 34), strict=True)]
        )
        examples = [(photograph(index), labels[index]) for index in chosen]
        examples += [(pick(drawn[0], True), 1) for _ in range(5)]
        examples += [(pick(drawn[1], False), 0) for _ in range(2)]
        # Upside down, a person has the right textures and the wrong shape.
        examples += [(pick(people, True)[::-1], 0) for _ in range(2)]
        pictures, answers = zip(*examples, strict=True)
        return np.array(pictures), np.array(answers, np.int64)

    mean = windows.mean(0).round().astype(np.uint8)
    network = replace(networks.blank_alexnet(networks.OUR_WIDTHS), mean=mean)
    model = torch_model(network, dropout=0.15)
    with torch.no_grad():
        model[0].weight.mul_(0.3).add_(gabor_filters(networks.OUR_WIDTHS[0]))
    return fit(model, network, batch, steps, review)


def pose_windows(masks: list[np.ndarray], rng: Generator | None = None) -> np.ndarray:
    """With `rng`, each figure is first sheared and stretched a little, and its box is a little off."""
    windows = []
    for mask in masks:
        error = np.zeros(4)
        if rng:
            linear = np.eye(2) + rng.normal(0, [[0.07, 0.03], [0.03, 0.02]])
            warp = np.column_stack([linear, (np.eye(2) - linear) @ mask.shape / 2])
            mask = cv2.warpAffine(mask, warp, mask.shape, flags=cv2.INTER_NEAREST)
            error = rng.normal(0, 0.01 * len(mask), 4)
        box = np.rint(cv2.boundingRect(mask) + error).astype(int)
        windows.append(reference.pose_window(mask, reference.enlarged(box)))
    return np.array(windows)


def train_pose(steps: int) -> Network:
    rng = np.random.default_rng(0)
    masks, labels = figures.pose_set("train")
    windows = np.concatenate([pose_windows(masks), *(pose_windows(masks, rng) for _ in range(3))])
    windows = np.concatenate([windows, windows[:, :, ::-1]])
    labels = np.concatenate([np.tile(labels, 4), np.tile(figures.MIRRORED[labels], 4)]).astype(np.int64)
    hidden, classes = networks.POSE_WIDTHS
    shapes = [(hidden, *networks.POSE_SHAPE), (classes, 1, 1, hidden)]
    layers = [Layer(np.zeros(shape, np.float32), np.zeros(shape[0], np.float32)) for shape in shapes]
    network = Network(windows.mean(0).round().astype(np.uint8), layers)

    def batch() -> Batch:
        chosen = rng.integers(len(windows), size=100)
        return windows[chosen], labels[chosen]

    return fit(torch_model(network, dropout=0.1), network, batch, steps)


def held_out(names: list[str]) -> np.ndarray:
    """Every fifth block of ten photographs: windows of one photograph, or of its neighbours, are alike."""
    photographs = np.unique([re.sub(r"(_\d|[a-z])\.\w+$", "", name) for name in names], return_inverse=True)[
        1
    ]
    return photographs // 10 % 5 == 0


def report(name: str, network: Network, pictures: np.ndarray, labels: np.ndarray) -> None:
    batches = np.array_split(pictures, len(pictures) // 64 + 1)
    answers = np.concatenate([networks.integer_scores(network, batch).argmax(1) for batch in batches])
    click.echo(f"{name}: {np.mean(answers == labels):.2%} of {len(labels)} validation images, in 8 bits")


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--output", default=networks.WEIGHTS, type=click.Path(dir_okay=False), help="Default: the shipped file."
)
@click.option("--person-steps", default=8500, type=click.IntRange(20))
@click.option("--pose-steps", default=4000, type=click.IntRange(20))
@click.option("--validate", is_flag=True)
def main(data: Path, output: Path, person_steps: int, pose_steps: int, validate: bool) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    windows, labels, names = datasets.person_windows(data, "train")
    if len(set(labels)) < 2:
        raise click.ClickException(f"{data} needs inria_person with train/pos and train/neg")
    kept_out = held_out(names) & validate
    torch.manual_seed(0)
    person = train_person(windows[~kept_out], labels[~kept_out], person_steps)
    torch.manual_seed(0)
    pose = train_pose(pose_steps)
    masks, poses = figures.pose_set("validation")
    report("pose", pose, pose_windows(masks), poses)
    if validate:
        report("person", person, windows[kept_out], labels[kept_out])
    else:
        save_model(output, networks.Weights(person, pose), "drone")


if __name__ == "__main__":
    main()
