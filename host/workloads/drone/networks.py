"""The two networks: their shapes, the weight file, 8-bit quantisation and the NumPy forward pass."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from host.workloads.model_files import load_model
from target_sim.files import PathName

WEIGHTS = Path(__file__).with_name("weights.npz")

PERSON_SHAPE = (128, 64, 3)
POSE_SHAPE = (32, 32, 1)
CONVOLUTIONS = ((11, 4, True), (5, 1, True), (3, 1, False), (3, 1, False), (3, 1, True))
"""AlexNet's kernel sizes and strides, and whether 3x3 max pooling with a stride of 2 follows."""
OUR_WIDTHS = (24, 32, 48, 48, 32, 64, 64, 2)
STANDARD_WIDTHS = (96, 256, 384, 384, 256, 4096, 4096, 2)
POSE_WIDTHS = (96, 5)


@dataclass(frozen=True)
class Layer:
    """A convolution. A dense layer is one whose kernel covers its whole input. All but the last have ReLU."""

    weights: np.ndarray
    """Outputs x rows x columns x inputs."""
    bias: np.ndarray
    stride: int = 1
    padding: int = 0
    pool: bool = False
    peak: float = 1.0
    """The output that 8 bits must reach, measured on the training set."""

    def output_shape(self, shape: tuple[int, ...], pooled: bool = True) -> tuple[int, ...]:
        sides = [
            (side + 2 * self.padding - kernel) // self.stride + 1
            for side, kernel in zip(shape[:2], self.weights.shape[1:3], strict=True)
        ]
        return (*((side + 1) // 2 if self.pool and pooled else side for side in sides), len(self.weights))


@dataclass(frozen=True)
class Network:
    """Its input is an 8-bit picture less `mean`, the training set's mean image."""

    mean: np.ndarray
    layers: list[Layer]

    def shapes(self) -> list[tuple[int, ...]]:
        """Each layer's input."""
        shapes = [self.mean.shape]
        for layer in self.layers[:-1]:
            shapes.append(layer.output_shape(shapes[-1]))
        return shapes

    def multiplies(self) -> int:
        return sum(
            layer.weights[0].size * int(np.prod(layer.output_shape(shape, pooled=False)))
            for layer, shape in zip(self.layers, self.shapes(), strict=True)
        )


@dataclass(frozen=True)
class Weights:
    person: Network
    pose: Network

    def __post_init__(self) -> None:
        """The C trusts these shapes."""
        for network, shape, classes in (
            (self.person, PERSON_SHAPE, 2),
            (self.pose, POSE_SHAPE, POSE_WIDTHS[-1]),
        ):
            if network.mean.shape != shape or network.mean.dtype != np.uint8:
                raise ValueError(f"the mean image is not {shape} bytes")
            current: tuple[int, ...] = shape
            for layer in network.layers:
                last = layer is network.layers[-1]
                if not (
                    layer.weights.shape[3:] == current[2:]
                    and layer.bias.shape == layer.weights.shape[:1]
                    and layer.weights.dtype == layer.bias.dtype == np.float32
                    and layer.stride > 0 <= layer.padding < min(layer.weights.shape[1:3])
                    and layer.peak > 0
                    and (not layer.pool if last else len(layer.bias) % 4 == 0)
                    and min(current := layer.output_shape(current)) > 0
                ):
                    raise ValueError("a layer does not fit the one before it")
            if current != (1, 1, classes):
                raise ValueError(f"the last layer does not give {classes} scores")


def load_weights(path: PathName) -> Weights:
    return load_model(path, Weights, "drone")


@cache
def shipped_weights() -> Weights:
    return load_weights(WEIGHTS)


def blank_alexnet(widths: tuple[int, ...]) -> Network:
    """Zero weights in AlexNet's shape."""
    layers: list[Layer] = []
    shape: tuple[int, ...] = PERSON_SHAPE
    for index, width in enumerate(widths):
        size, stride, pool = CONVOLUTIONS[index] if index < len(CONVOLUTIONS) else (0, 1, False)
        kernel = (size, size, shape[2]) if size else shape
        weights = np.zeros((width, *kernel), np.float32)
        layers.append(Layer(weights, np.zeros(width, np.float32), stride, size // 2, pool))
        shape = layers[-1].output_shape(shape)
    return Network(np.zeros(PERSON_SHAPE, np.uint8), layers)


def convolve(layer: Layer, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The weighted sums of a batch of pictures, without the bias."""
    border = (layer.padding, layer.padding)
    padded = np.pad(values, [(0, 0), border, border, (0, 0)])
    windows = sliding_window_view(padded, weights.shape[1:3], (1, 2))[:, :: layer.stride, :: layer.stride]
    return np.tensordot(windows, weights, ((4, 5, 3), (1, 2, 3)))


def max_pool(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, [(0, 0), (1, 1), (1, 1), (0, 0)])
    return sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2].max((4, 5))


def activations(network: Network, pictures: np.ndarray) -> list[np.ndarray]:
    """Every layer's output for a batch; the last holds the class scores before softmax."""
    outputs = [pictures.astype(np.float32) - network.mean]
    for layer in network.layers:
        values = convolve(layer, layer.weights, outputs[-1]) + layer.bias
        values = values if layer is network.layers[-1] else np.maximum(values, 0)
        outputs.append(max_pool(values) if layer.pool else values)
    return outputs[1:]


@dataclass(frozen=True)
class IntegerLayer:
    """An output is (sum + bias) * multiplier / 2**31, rounded and clamped to 127."""

    weights: np.ndarray
    bias: np.ndarray
    multipliers: np.ndarray


def quantise(network: Network) -> list[IntegerLayer]:
    """8-bit weights with a scale for each output. The first layer's input is halved to fit 8 bits."""
    layers = []
    input_step = 2.0
    for layer in network.layers:
        output_step = layer.peak / 127
        largest = np.abs(layer.weights).max((1, 2, 3)).astype(np.float64)
        # The floor keeps the bias of a unit whose weights have died away within 32 bits.
        weight_steps = np.maximum(largest / 127, 1e-6 * output_step / input_step)
        sum_steps = weight_steps * input_step
        layers.append(
            IntegerLayer(
                np.rint(layer.weights / weight_steps[:, None, None, None].astype(np.float32)).astype(np.int8),
                np.rint(layer.bias / sum_steps).astype(np.int32),
                np.rint(sum_steps / output_step * 2**31).astype(np.int32),
            )
        )
        input_step = output_step
    return layers


def integer_scores(network: Network, pictures: np.ndarray) -> np.ndarray:
    """What the 8-bit C computes for a batch, exactly."""
    values = (pictures.astype(np.int64) - network.mean) >> 1
    for layer, integer in zip(network.layers, quantise(network), strict=True):
        sums = convolve(layer, integer.weights.astype(float), values.astype(float)).astype(np.int64)
        values = ((sums + integer.bias) * integer.multipliers + 2**30) >> 31
        values = values.clip(-127 if layer is network.layers[-1] else 0, 127)
        values = max_pool(values) if layer.pool else values
    return values.reshape(len(pictures), -1).astype(np.float32) * np.float32(network.layers[-1].peak / 127)
