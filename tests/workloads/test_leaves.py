import cv2
import numpy as np
import pytest
from sklearn.svm import SVC

import target_sim as ts
from host.workloads.kernel_matrix import Kernel
from host.workloads.leaves import experiments, kernels, model, svm, training
from host.workloads.leaves.marks import read_marks
from host.workloads.targets import Target

BUILDS = pytest.mark.parametrize("fixed", [True, False], ids=["fixed", "float"])
COLOURS = np.array([(0, 0, 0), (0, 176, 0), (255, 0, 0)], np.uint8)


@pytest.fixture(scope="module")
def scene():
    return experiments.render_leaf(0, 161, 99)


@pytest.fixture(scope="module")
def samples(scene):
    return model.sample(scene.image, scene.marks, 40)


def test_the_dense_model_solves_suykens_system(samples):
    features, labels = samples[0][:80], samples[1][:80]
    kernel, y = Kernel(gamma=20), 2.0 * labels - 1
    omega = np.outer(y, y) * kernel.matrix(features, features) + np.eye(80) / 10
    bias, *alphas = np.linalg.solve(np.block([[0, y], [y[:, None], omega]]), np.r_[0, np.ones(80)])
    fitted = svm.fit_dense(features, labels, kernel, 10)
    assert (fitted.biases[1], *fitted.alphas[:, 1]) == pytest.approx((bias, *(alphas * y)))


def test_the_standard_model_is_scikit_learns(samples):
    features, labels = samples[0][:80], samples[1][:80]
    theirs = SVC(C=10, gamma=20).fit(features, labels).decision_function(samples[0])
    assert training.fit_standard(features, labels, Kernel(gamma=20), 10).scores(samples[0])[
        :, 1
    ] == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("method", ["sparse", "reduced"])
def test_small_models_keep_the_dense_accuracy(scene, method):
    split = experiments.pixel_split(scene)
    dense, small = (experiments.score([split], name, False) for name in ("dense", method))
    assert small.vectors < dense.vectors / 3
    assert small.accuracy > dense.accuracy - 0.02 > 0.93


def test_the_swarm_finds_the_narrow_kernel_that_a_chequerboard_needs():
    points = np.random.default_rng(0).uniform(0, 4, (900, 2))
    labels = np.floor(points).sum(1).astype(int) % 2
    split = experiments.Split(points[:250], labels[:250], points[250:], labels[250:])
    plain, tuned = (experiments.score([split], "dense", swarm).accuracy for swarm in (False, True))
    assert tuned > plain + 0.03


@BUILDS
@pytest.mark.parametrize("kind", ["gaussian", "polynomial"])
@pytest.mark.parametrize("method", training.TRAINERS)
def test_kernels_label_pixels_as_numpy_does(scene, samples, method, kind, fixed):
    fitted, _ = model.fit(*samples, method, kind=kind)
    expected = fitted.scores(model.colour_features(scene.image)).argmax(1)
    labels, _ = kernels.classify(fitted, scene.image, Target(fixed=fixed))
    assert (labels.ravel() != expected).mean() < (0.002 if fixed else 0.0002)


@pytest.mark.parametrize(("bits", "classes"), [(6, 2), (6, 3), (5, 9)])
def test_the_table_holds_the_class_of_each_cells_centre(scene, bits, classes):
    bands = np.argsort(np.argsort(scene.image[..., 2], None)) * classes // scene.truth.size
    fitted, cell = model.fit(*model.sample(scene.image, bands, 20))[0], 256 >> bits
    assert kernels.classify(fitted, scene.image)[0].max() == classes - 1
    centres = scene.image // cell * cell + cell // 2
    assert (experiments.segment(fitted, scene.image, bits=bits) == kernels.classify(fitted, centres)[0]).all()


def test_masks_are_read_exactly_and_through_jpeg(scene):
    labels, colours = read_marks(scene.image, COLOURS[scene.truth], scribbles=False)
    assert (labels == scene.truth).all()
    assert (colours == COLOURS).all()
    labels, _ = read_marks(scene.image, COLOURS[scene.truth], False, ignore=[(255, 0, 0)])
    assert (labels == np.where(scene.truth == 2, -1, scene.truth)).all()
    large = experiments.render_leaf(1)
    lossy = cv2.imdecode(cv2.imencode(".jpg", COLOURS[large.truth])[1], 1)
    labels, colours = read_marks(large.image, lossy, scribbles=False)
    assert len(colours) == 3
    assert (labels == large.truth).mean() > 0.97


@pytest.mark.parametrize("sheet", ["black", "white", "photograph"])
@pytest.mark.parametrize("brush", [cv2.LINE_8, cv2.LINE_AA])
def test_scribbles_are_read_from_any_sheet(scene, sheet, brush):
    marks = {"black": 0 * scene.image, "white": 0 * scene.image + 255, "photograph": scene.image.copy()}[
        sheet
    ]
    cv2.line(marks, (10, 5), (150, 9), (0, 0, 255), 5, brush)
    cv2.line(marks, (50, 50), (110, 55), (255, 0, 255), 5, brush)
    labels, colours = read_marks(scene.image, marks, scribbles=True)
    assert colours.tolist() == [[0, 0, 255], [255, 0, 255]]
    assert (labels[7, 80], labels[52, 80], labels[90, 80]) == (0, 1, model.UNMARKED)


def test_black_strokes_on_a_clear_layer_and_class_numbers_are_read(scene):
    numbers = np.zeros(scene.truth.shape, np.uint8)
    numbers[5, 10:150], numbers[50, 50:110] = 1, 2
    layer = np.array([(0, 0, 0, 0), (0, 0, 0, 255), (70, 125, 50, 255)], np.uint8)[numbers]
    for marks in numbers, numbers.astype(np.uint16), layer:
        assert (read_marks(scene.image, marks, scribbles=True)[0] == numbers.astype(int) - 1).all()


def test_a_masks_transparent_part_is_a_class_and_its_soft_edge_is_none(scene):
    leaf = (scene.truth > 0).astype(np.uint8)
    cut_out = leaf[..., None] * np.array([0, 0, 0, 255], np.uint8)
    assert (read_marks(scene.image, cut_out, scribbles=False)[0] == 1 - leaf).all()
    labels, colours = read_marks(scene.image, cv2.blur(255 * leaf, (3, 3)), scribbles=False)
    assert colours[:, 0].tolist() == [0, 255]
    assert (labels == leaf)[labels != model.UNMARKED].all()


def test_bad_input_names_its_cause(scene, samples):
    with pytest.raises(ts.Error, match="marks are empty"):
        read_marks(scene.image, 0 * scene.image, scribbles=True)
    with pytest.raises(ts.Error, match="mask is empty"):
        read_marks(scene.image, 0 * scene.image, scribbles=False)
    with pytest.raises(ts.Error, match="marks are 161x50 pixels but the image is 161x99"):
        read_marks(scene.image, scene.image[:50], scribbles=False)
    with pytest.raises(ts.Error, match="flat colours"):
        read_marks(scene.image, scene.image, scribbles=False)
    with pytest.raises(ts.Error, match="single class"):
        model.sample(scene.image, 0 * scene.marks)
    with pytest.raises(ts.Error, match="same colour"):
        model.fit(*model.sample(0 * scene.image, scene.marks))
    with pytest.raises(ts.Error, match="singular"):
        model.fit(np.tile(samples[0], (2, 1)), np.tile(samples[1], 2), "dense", penalty=1e18)


@BUILDS
@pytest.mark.parametrize("board", ["xu4-a15", "c6201"])
def test_the_boards_give_the_hosts_labels(scene, samples, board, fixed):
    fitted = model.fit(samples[0][:80], samples[1][:80])[0]
    target, host, row = Target(board, fixed), Target(fixed=fixed), scene.image[50]
    assert (kernels.classify(fitted, row, target)[0] == kernels.classify(fitted, row, host)[0]).all()
    table = kernels.fill_table(fitted)[0]
    assert (kernels.look_up(table, scene.image, target)[0] == kernels.look_up(table, scene.image)[0]).all()
    if fixed:
        assert (kernels.fill_table(fitted, target, 4)[0] == kernels.fill_table(fitted, bits=4)[0]).all()
