"""Train the drone workload's two networks.

    pip install ".[train]"
    python -m tools.train_drone --data DIR

It uses a CUDA GPU if there is one, and otherwise the CPU.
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
from torch import Tensor, nn
from torch.nn import functional

from host.workloads.drone import datasets, figures, networks, reference
from host.workloads.drone.figures import Pose
from host.workloads.drone.networks import Layer, Network
from host.workloads.model_files import save_model

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
INPUT_SCALE = 1 / 64
POSE_BATCH = 256
RENDERED_WINDOWS = 3000
POSE_VARIANTS = 12
FIGURE_PX, CANVAS_PX = 96, 240
Batch = tuple[Tensor, Tensor]
"""Pictures from 0 to 255, channels first, and their classes."""


def on_device(pictures: np.ndarray) -> Tensor:
    return torch.from_numpy(pictures).to(DEVICE).permute(0, 3, 1, 2)


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape, device=DEVICE).uniform_(low, high)


def chance(probability: float, *shape: int) -> Tensor:
    return uniform(0, 1, *shape) < probability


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
    return nn.Sequential(*modules, nn.Flatten()).to(DEVICE, memory_format=torch.channels_last)


def export(model: nn.Sequential, network: Network, pictures: np.ndarray) -> Network:
    """The trained weights, with each layer's range measured on `pictures`."""
    modules = list(model.cpu().eval())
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


def fit(model: nn.Sequential, network: Network, batch: Callable[[], Batch], steps: int) -> Network:
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.1)
    mean = on_device(network.mean[None])
    for step in range(1, steps + 1):
        pictures, labels = batch()
        loss = functional.cross_entropy(model((pictures - mean) * INPUT_SCALE), labels, label_smoothing=0.02)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            click.echo(f"step {step} of {steps}: loss {loss.item():.4f}")
    return export(model, network, batch()[0].permute(0, 2, 3, 1).cpu().numpy())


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


def reframe(windows: Tensor, person: Tensor) -> Tensor:
    """As other boxes would have cut them out. Scenery is moved much further than people are."""
    count, _, rows, columns = windows.shape
    freedom = torch.where(person, 1.0, 4.0)
    zoom = torch.where(person, uniform(0.86, 1.2, count), 0.8 + 1.2 * uniform(0, 1, count) ** 2)
    across = torch.where(chance(0.5, count), -1, 1) / zoom / (0.88 + 0.45 * uniform(0, 1, count) ** 2)
    down = torch.where(~person & chance(0.25, count), -1, 1) / zoom
    roll, (right, lower) = uniform(-0.1, 0.1, count) * freedom, uniform(-10, 10, 2, count) * freedom
    terms = [
        across,
        roll * down * rows / columns,
        right / columns,
        -roll * across * columns / rows,
        down,
        lower / rows,
    ]
    grid = functional.affine_grid(torch.stack(terms, 1).view(count, 2, 3), windows.shape, align_corners=False)
    return functional.grid_sample(windows.float(), grid, padding_mode="reflection", align_corners=False)


def clutter(windows: Tensor, scenery: Tensor) -> Tensor:
    """In some of the windows other scenery shows through, or hides a part."""
    count, _, rows, columns = windows.shape
    shape = (count, 1, 1, 1)
    y, x = torch.arange(rows, device=DEVICE)[:, None], torch.arange(columns, device=DEVICE)
    hidden = (y - uniform(0, rows, *shape)).abs() < uniform(8, 24, *shape)
    hidden = hidden & ((x - uniform(0, columns, *shape)).abs() < uniform(5, 15, *shape))
    share = torch.where(hidden & chance(0.35, *shape), 1, uniform(0.1, 0.4, *shape) * chance(0.3, *shape))
    return windows.lerp(scenery, share)


def rephotograph(windows: Tensor) -> Tensor:
    """As another camera would have shown them: further off, and in other light and colours."""
    shape = (len(windows), 1, 1, 1)
    for shrink in (2, 3):
        small = functional.interpolate(windows, scale_factor=1 / shrink, mode="area")
        distant = functional.interpolate(small, windows.shape[2:], mode="bilinear")
        windows = torch.where(chance(0.3 / shrink, *shape), distant, windows)
    windows = torch.where(chance(0.15, *shape), windows.flip(1), windows)
    windows = torch.where(chance(0.2, *shape), windows.roll(1, 1), windows)
    windows = windows.mean(1, keepdim=True).lerp(windows, uniform(-0.2, 1.5, *shape).relu())
    gain = uniform(0.5, 1.4, *shape) * uniform(0.92, 1.08, len(windows), 3, 1, 1)
    noise = torch.randn_like(windows) * uniform(-4, 6, *shape).relu()
    return ((windows - 110) * gain + uniform(80, 140, *shape) + noise).clamp(0, 255)


def person_batches(windows: np.ndarray, labels: np.ndarray) -> Callable[[], Batch]:
    rng = np.random.default_rng(0)
    people, scenery = windows[labels == 1], windows[labels == 0]
    drawn, heaps = (
        np.array([rendered_window(rng, rng.choice(scenery), person) for _ in range(RENDERED_WINDOWS)])
        for person in (True, False)
    )
    # The windows, how many of them a batch has, and whether they are people. Upside down, a person has
    # the right textures and the wrong shape.
    kinds = [
        (people, 88, 1),
        (drawn, 16, 1),
        (scenery, 136, 0),
        (heaps, 8, 0),
        (people[:, ::-1].copy(), 8, 0),
    ]
    sources = [(on_device(pictures), count) for pictures, count, _ in kinds]
    answers = torch.tensor([label for _, count, label in kinds for _ in range(count)], device=DEVICE)
    centred = answers.bool()
    centred[-kinds[-1][1] :] = True
    backdrops = on_device(scenery)

    def pick(source: Tensor, count: int) -> Tensor:
        return source[torch.randint(len(source), (count,), device=DEVICE)]

    def batch() -> Batch:
        framed = reframe(torch.cat([pick(source, count) for source, count in sources]), centred)
        return rephotograph(clutter(framed, pick(backdrops, len(framed)).float())), answers

    return batch


def train_person(windows: np.ndarray, labels: np.ndarray, steps: int) -> Network:
    mean = windows.mean(0).round().astype(np.uint8)
    network = replace(networks.blank_alexnet(networks.OUR_WIDTHS), mean=mean)
    return fit(torch_model(network, dropout=0.15), network, person_batches(windows, labels), steps)


def distort(rng: Generator, mask: np.ndarray, offset: tuple[float, float] = (0, 0)) -> np.ndarray:
    """Sheared and stretched a little, on a canvas where a figure is `FIGURE_PX` tall. The offset is in heights."""
    linear = (np.eye(2) + rng.normal(0, [[0.08, 0.03], [0.03, 0.03]])) * 1.7 * FIGURE_PX / len(mask)
    place = CANVAS_PX / 2 + FIGURE_PX * np.array(offset) - linear @ mask.shape / 2
    moved = cv2.warpAffine(mask, np.column_stack([linear, place]), (CANVAS_PX, CANVAS_PX))
    return cv2.threshold(moved, rng.uniform(20, 160), 255, cv2.THRESH_BINARY)[1]


def add_streak(rng: Generator, mask: np.ndarray, y: float, thickness: int, reach: float) -> None:
    """A broken, roughly level line from near the figure, as a shadow, a branch or a fluttering tape leaves."""
    way, slope = rng.choice([-1, 1]), rng.normal(0, 0.12)
    ends = np.sort(rng.uniform(0.05, reach, 2 * rng.integers(1, 4))) * FIGURE_PX
    for along in ends.reshape(-1, 2):
        points = np.column_stack([CANVAS_PX / 2 + way * along, y + slope * along]).astype(int).tolist()
        cv2.line(mask, *points, 255, thickness)


def vary_figure(rng: Generator, mask: np.ndarray) -> np.ndarray:
    """The same pose, sometimes with a long shadow or a speck."""
    mask = distort(rng, mask)
    _, top, _, height = cv2.boundingRect(mask)
    if rng.random() < 0.15:
        add_streak(rng, mask, top + height * rng.uniform(0.92, 1), int(rng.integers(1, 7)), 0.7)
    if rng.random() < 0.15:
        add_streak(rng, mask, top + height * rng.uniform(0, 1), 1, 0.6)
    return mask


def bystander(rng: Generator, mask: np.ndarray, companion: np.ndarray) -> np.ndarray:
    """What else a box holds in a real scene: two people, a part of one, or one beside moving clutter."""
    mask = distort(rng, mask)
    left, top, width, height = cv2.boundingRect(mask)
    kinds = rng.random(4) < 0.2
    kinds[rng.integers(4)] = True
    if kinds[0]:
        mask |= distort(rng, companion, (rng.uniform(-0.6, 0.6), rng.normal(0, 0.3)))
    if kinds[1]:
        add_streak(rng, mask, top + height * rng.uniform(-0.1, 0.7), int(rng.integers(1, 3)), 0.8)
    if kinds[2]:
        mask[figures.smooth_noise(rng, mask.shape, FIGURE_PX / rng.uniform(4, 10)) > rng.uniform(0, 1)] = 0
    if kinds[3]:
        hidden = rng.integers((left - 20, top - 20, 8, 8), (left + width, top + height + 1, 50, 50))
        cv2.rectangle(mask, hidden.tolist(), 0, -1)
    return mask


def pose_window(mask: np.ndarray, error_px: np.ndarray | int = 0) -> np.ndarray:
    return reference.pose_window(mask, np.add(reference.locate_figure(mask), error_px))


def pose_examples() -> tuple[np.ndarray, np.ndarray]:
    """Windows and poses: variants of the training figures, and their mirror images."""
    rng = np.random.default_rng(0)
    masks, poses = figures.pose_set("train")
    others = [mask for mask, pose in zip(masks, poses, strict=True) if pose == Pose.OTHER]
    windows, labels = [], []
    for _ in range(POSE_VARIANTS):
        varied = [vary_figure(rng, mask) for mask in masks]
        varied += [bystander(rng, mask, others[rng.integers(len(others))]) for mask in others]
        windows += [pose_window(mask, rng.normal(0, 1.3, 5).round().astype(int)) for mask in varied]
        labels += [*poses, *[Pose.OTHER] * len(others)]
    return np.concatenate([windows, np.flip(windows, 2)]), np.concatenate([labels, figures.MIRRORED[labels]])


def train_pose(windows: np.ndarray, labels: np.ndarray, steps: int) -> Network:
    hidden, classes = networks.POSE_WIDTHS
    shapes = [(hidden, *networks.POSE_SHAPE), (classes, 1, 1, hidden)]
    layers = [Layer(np.zeros(shape, np.float32), np.zeros(shape[0], np.float32)) for shape in shapes]
    network = Network(windows.mean(0).round().astype(np.uint8), layers)
    pictures, answers = on_device(windows), torch.from_numpy(labels).to(DEVICE)

    def batch() -> Batch:
        chosen = torch.randint(len(pictures), (POSE_BATCH,), device=DEVICE)
        return pictures[chosen].float(), answers[chosen]

    return fit(torch_model(network, dropout=0.1), network, batch, steps)


def held_out(names: list[str]) -> np.ndarray:
    """Every fifth block of ten photographs: windows of one photograph, or of its neighbours, are alike."""
    photographs = [re.sub(r"(_\d|[a-z])\.\w+$", "", name) for name in names]
    return np.unique(photographs, return_inverse=True)[1] // 10 % 5 == 0


def report(name: str, network: Network, pictures: np.ndarray, labels: np.ndarray) -> None:
    batches = np.array_split(pictures, len(pictures) // 64 + 1)
    answers = np.concatenate([networks.integer_scores(network, batch).argmax(1) for batch in batches])
    click.echo(f"{name}: {np.mean(answers == labels):.2%} of {len(labels)} validation images, in 8 bits")


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--output", default=networks.WEIGHTS, type=click.Path(dir_okay=False), help="Default: the shipped file."
)
@click.option("--person-steps", default=20000, type=click.IntRange(20))
@click.option("--pose-steps", default=8000, type=click.IntRange(20))
@click.option("--validate", is_flag=True)
def main(data: Path, output: Path, person_steps: int, pose_steps: int, validate: bool) -> None:
    torch.backends.cudnn.deterministic = True
    torch.set_flush_denormal(True)
    windows, labels, names = datasets.person_windows(data, "train")
    if len(set(labels)) < 2:
        raise click.ClickException(f"{data} needs inria_person with train/pos and train/neg")
    kept_out = held_out(names) & validate
    torch.manual_seed(0)
    person = train_person(windows[~kept_out], labels[~kept_out], person_steps)
    torch.manual_seed(0)
    pose = train_pose(*pose_examples(), pose_steps)
    masks, poses = figures.pose_set("validation")
    report("pose", pose, np.array([pose_window(mask) for mask in masks]), poses)
    if validate:
        report("person", person, windows[kept_out], labels[kept_out])
    else:
        save_model(output, networks.Weights(person, pose), "drone")


if __name__ == "__main__":
    main()
