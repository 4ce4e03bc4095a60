from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from host.workloads.faces.builds import BEST, FLOAT, LADDER, Recogniser
from host.workloads.faces.experiments import Scorer, Timer
from host.workloads.faces.images import generated_faces, read_orl
from host.workloads.faces.model import PAPER, Method, fit

FACES = generated_faces(people=7, each=4)
ENROLLED, PROBES = np.arange(28) % 4 > 0, np.r_[0:28:4, 1, 6]
PEOPLE = np.array(FACES.people)[ENROLLED].tolist()
METHODS = [
    Method(components=9),
    Method("polynomial", degree=3, components=9, shrink=3, normalise=True),
    Method("linear", components=6, shrink=8, classifier="means"),
    replace(PAPER, components=9),
]


def reference(method):
    pixels = method.prepare(FACES.images)
    kernels = method.function.matrix(pixels, pixels[ENROLLED])
    return pixels, kernels, fit(method, FACES.images[ENROLLED], PEOPLE, kernels[ENROLLED])


@pytest.mark.parametrize("method", METHODS)
def test_numpy_agrees_with_scikit_learn(method):
    pixels, kernels, model = reference(method)
    kernel = method.function
    name = "rbf" if kernel.kind == "gaussian" else "poly"
    theirs = KernelPCA(
        method.components, kernel=name, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.offset
    )
    features = theirs.fit(pixels[ENROLLED]).transform(pixels)
    assert abs(model.project(kernels)) == pytest.approx(abs(features), abs=1e-8)
    classifier = NearestCentroid() if method.classifier == "means" else KNeighborsClassifier(1)
    expected = classifier.fit(features[ENROLLED], PEOPLE).predict(features)
    assert np.array(model.people)[model.classify(kernels)].tolist() == expected.tolist()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("build", "tolerance"), [(FLOAT, 1e-4), (BEST, 3e-3)])
def test_c_agrees_with_numpy(method, build, tolerance):
    _, kernels, model = reference(method)
    recogniser = Recogniser(build, method)
    assert recogniser.kernel_matrix(recogniser.prepare(model.images))[0] == pytest.approx(
        kernels[ENROLLED], abs=tolerance
    )
    found = recogniser.recognise(model, FACES.images[PROBES])
    assert found.templates.tolist() == model.classify(kernels[PROBES]).tolist()
    gaps = model.project(kernels[PROBES]) - model.templates[found.templates]
    assert found.distances == pytest.approx(np.linalg.norm(gaps, axis=1), abs=3e-3)


@pytest.mark.parametrize("build", [LADDER[0], LADDER[-2]], ids=lambda build: build.name)
def test_rungs_equal_the_host_twin_that_scores_them(build):
    method = Method(components=5, normalise=True)
    model = Recogniser(BEST, method).enrol(FACES.images[:6], FACES.people[:6])[0]
    found = Recogniser(build, method, "c6201").recognise(model, FACES.images[6:7])
    twin = Recogniser(BEST if build.is_fixed else FLOAT, method).recognise(model, FACES.images[6:7])
    assert all(map(np.array_equal, found[:2], twin[:2]))


@pytest.mark.parametrize(("board", "shrink"), [("c6201", 3), ("c6211", 1), ("xu4-a7", 4)])
def test_boards_train_and_recognise_as_the_host_does(board, shrink):
    method = Method(shrink=shrink)
    results = []
    for recogniser in (Recogniser(BEST, method, board), Recogniser(BEST, method)):
        model = recogniser.enrol(FACES.images[ENROLLED], PEOPLE)[0]
        results.append([model.weights, *recogniser.recognise(model, FACES.images[PROBES])[:2]])
    assert all(map(np.array_equal, *results))


def test_extrapolation_matches_a_whole_run():
    timer, method, build = Timer(generated_faces(10), "generated images"), Method(components=20), LADDER[3]
    assert timer.extrapolated(build, method, 48).seconds == pytest.approx(
        timer.whole(build, method, 48).seconds, rel=0.03
    )


def test_the_fastest_build_on_orl(shared):
    orl = read_orl(shared / "data")
    scorer = Scorer(orl)
    accuracy = scorer.accuracy(BEST, Method())
    assert accuracy >= 0.93
    assert accuracy == pytest.approx(scorer.accuracy(FLOAT, Method()), abs=0.005)
    assert Timer(orl, "ORL").whole(BEST, Method()).seconds <= 0.2


def test_the_full_size_kernel_matrix_keeps_the_multipliers_busy():
    recogniser = Recogniser(BEST, PAPER, "c6201")
    run = recogniser.kernel_matrix(recogniser.twin.prepare(FACES.images[:24]))[1]
    assert 24 * 24 * 92 * 112 / (2 * run.cycles) >= 0.85
