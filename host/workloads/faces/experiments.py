"""The paper's experiments: accuracy over random splits, and time on the C6201."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from host.workloads.faces.builds import Build, Prepared, Recogniser
from host.workloads.faces.images import Faces
from host.workloads.faces.model import Method, Model, fit
from host.workloads.kernel_matrix import squared_distances
from target_sim.run import Run

SPLITS = 30
BOARD = "c6201"


def splits(people: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Half of each person's images to enrol and half to probe, drawn from seed 0."""
    rng = np.random.default_rng(0)
    groups = [np.flatnonzero(np.equal(people, person)) for person in dict.fromkeys(people)]
    for _ in range(SPLITS):
        halves = [np.array_split(rng.permutation(group), 2) for group in groups]
        yield np.concatenate([half[0] for half in halves]), np.concatenate([half[1] for half in halves])


def pixel_accuracy(faces: Faces) -> float:
    """Of the nearest neighbour among raw images."""
    pixels, people = faces.images.reshape(len(faces.images), -1).astype(np.float64), np.array(faces.people)
    distances = squared_distances(pixels, pixels)
    scores = [people[a][distances[np.ix_(b, a)].argmin(1)] == people[b] for a, b in splits(faces.people)]
    return float(np.mean(scores))


class Scorer:
    """Accuracy by the host twin of a build. A kernel does not depend on the split, so each is worked out once."""

    def __init__(self, faces: Faces) -> None:
        self.faces = faces
        self.kernels = cache(self._kernels)

    def _kernels(self, build: Build, method: Method) -> tuple[Prepared, np.ndarray]:
        twin = Recogniser(build, method)
        prepared = twin.prepare(self.faces.images)
        return prepared, twin.kernel_matrix(prepared)[0]

    def accuracy(self, build: Build, method: Method) -> float:
        prepared, kernels = self.kernels(build, replace(method, components=1, classifier="nearest"))
        twin, people, scores = Recogniser(build, method), np.array(self.faces.people), []
        for enrolled, probes in splits(self.faces.people):
            model = fit(
                method,
                self.faces.images[enrolled],
                people[enrolled].tolist(),
                kernels[np.ix_(enrolled, enrolled)],
            )
            gallery = Prepared(*(array[enrolled] for array in prepared))
            found = twin.classify(model, gallery, kernels[np.ix_(probes, enrolled)]).templates
            scores.append(np.array(model.people)[found] == people[probes])
        return float(np.mean(scores))


class Timing(NamedTuple):
    seconds: float
    kernel_seconds: float
    """The part spent on the kernel matrix."""
    basis: str


class Timer:
    """Times recognition on the first split: raw probes in SDRAM, preprocessing included."""

    def __init__(self, faces: Faces, data: str) -> None:
        self.faces, self.data = faces, data
        self.enrolled, self.probes = next(splits(faces.people))
        self.sample, self.model = cache(self._sample), cache(self._model)

    def _model(self, build: Build, method: Method, count: int, board: str = "host") -> tuple[Model, Run]:
        chosen = self.enrolled[:count]
        return Recogniser(build, method, board).enrol(
            self.faces.images[chosen], [self.faces.people[i] for i in chosen]
        )

    def whole(self, build: Build, method: Method, count: int = 200) -> Timing:
        seconds, kernel_seconds = self._run(build, method, self.model(build, method, count)[0], count)
        return Timing(seconds, kernel_seconds, f"simulated on the {BOARD}, on {self.data}")

    def extrapolated(self, build: Build, method: Method, count: int = 200) -> Timing:
        """Without DMA a probe costs a fixed part and a part for each face, which two small galleries give."""
        probes, few, more = (2, 8, 24) if build.is_fixed else (2, 4, 8)
        first, second = (self.sample(build, method, probes, faces) for faces in (few, more))
        times = (first + (second - first) * (count - few) / (more - few)) * count / probes
        basis = (
            f"extrapolated from {probes} probes against {few} and {more} faces on the {BOARD}, on {self.data}"
        )
        return Timing(float(times[0]), float(times[1]), basis)

    def _sample(self, build: Build, method: Method, probes: int, faces: int) -> np.ndarray:
        """The cut-down gallery keeps all the components, so that each face costs what it does in the whole."""
        whole = self.model(build, method, len(self.enrolled))[0]
        parts = {
            name: getattr(whole, name)[:faces] for name in ("images", "kernel_mean", "templates", "people")
        }
        return np.array(
            self._run(build, method, replace(whole, weights=whole.weights[:, :faces], **parts), probes)
        )

    def _run(self, build: Build, method: Method, model: Model, probes: int) -> tuple[float, float]:
        recogniser, images = Recogniser(build, method, BOARD), self.faces.images[self.probes[:probes]]
        found = recogniser.recognise(model, images)
        if not np.array_equal(found.templates, recogniser.twin.recognise(model, images).templates):
            raise RuntimeError(f"the {build.name} build and its host twin disagree")
        run = found.run
        assert run.seconds and run.cycles
        kernel = next(function for function in run.functions if function.name == "faces_kernel_matrix")
        return run.seconds, run.seconds * kernel.inclusive_cycles / run.cycles
