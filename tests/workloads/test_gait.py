import numpy as np
import pytest

import target_sim as ts
from host.workloads.gait import features, kernels, model, network, silhouettes, template
from host.workloads.gait.rendered import render_walk
from host.workloads.gait.walks import find_walks
from host.workloads.targets import Target

BUILDS = pytest.mark.parametrize("fixed", [True, False], ids=["fixed", "float"])


def walk_of(person, take):
    (walk,) = find_walks(render_walk(person, take))
    return walk


def filmed(masks):
    """A dark walker on a textured scene, with noise and a drifting exposure."""
    rng = np.random.default_rng(0)
    scene = rng.uniform(110, 190, masks.shape[1:])
    drift = np.linspace(-15, 15, len(masks))[:, None, None]
    return (np.where(masks, 50, scene) + drift + rng.normal(0, 3, masks.shape)).astype(np.uint8)


@pytest.fixture(scope="module")
def gallery():
    return model.enrol([(f"p{person}", walk_of(person, take)) for person in range(5) for take in range(3)])


@pytest.mark.parametrize("person", range(5))
def test_step_and_period_are_the_drawn_ones(person):
    walk = walk_of(person, person)
    assert walk.step_frames == 12 + person
    assert kernels.walk_features(walk)[0][-1] == pytest.approx(2 * (12 + person), rel=0.1)


def test_thinning_leaves_a_bars_centre_line():
    bar = np.pad(np.ones((30, 7), np.uint8), 3)
    rows, columns = np.nonzero(features.thin(bar))
    assert set(columns) == {6}
    assert len(rows) > 20


@BUILDS
@pytest.mark.parametrize("take", [0, 1])
def test_kernels_match_their_references(gallery, fixed, take):
    target, walk = Target(fixed=fixed), walk_of(1, 4 + take)
    mean, row = template.template(walk.masks), features.walk_features(walk)
    assert kernels.mean_template(walk, target)[0] == pytest.approx(mean, abs=1 / 256 if fixed else 1e-6)
    assert kernels.walk_features(walk, target)[0] == pytest.approx(row, abs=2e-3 if fixed else 1e-5)
    distances = ((gallery.templates - mean) ** 2).sum(1)
    assert kernels.match(mean, gallery.templates, target)[0] == pytest.approx(distances, rel=0.02)
    assert kernels.logits(gallery.network, row, target)[0] == pytest.approx(
        gallery.network.logits(row), abs=0.02
    )


def test_subtraction_recovers_the_drawn_walker_and_matches_its_reference():
    masks = render_walk(2, 0)[:, :, :157]
    frames = filmed(masks)
    sample = silhouettes.background_frames(frames)
    empty = silhouettes.background(sample)
    assert (kernels.background(sample)[0] == empty).all()
    for index in 0, 20, 47:
        mask = silhouettes.silhouette(frames[index], empty)
        assert (kernels.silhouette(frames[index], empty)[0] == mask).all()
        assert (mask != (masks[index] > 0)).sum() < 0.1 * np.count_nonzero(masks[index])


@pytest.mark.parametrize("published", [False, True])
def test_new_passes_are_identified_from_silhouettes_and_video(gallery, published):
    for person in range(5):
        assert model.identify(gallery, walk_of(person, 7), published).people[0] == f"p{person}"
    (walk,) = find_walks(filmed(render_walk(3, 8)))
    assert model.identify(gallery, walk, published).people[0] == "p3"


def test_a_recording_is_cut_where_the_walker_leaves_or_turns():
    there, back = render_walk(0, 0), render_walk(0, 1)
    walks = find_walks(255 - np.concatenate([there, back, 0 * there, there]))
    assert [walk.first_frame for walk in walks] == pytest.approx([0, 48, 144], abs=2)


def test_a_treadmill_is_a_walk_and_jumping_on_the_spot_is_none():
    masks = render_walk(0, 0)
    centred = np.array([np.roll(mask, 80 - silhouettes.locate(mask).centre // 128, 1) for mask in masks])
    assert find_walks(centred)[0].step_frames == 12
    centred[np.arange(len(masks)) % 12 < 4, 2:30, 78:82] = 255
    with pytest.raises(ts.Error, match="no walker: the figure moves on the spot"):
        find_walks(centred)


@pytest.mark.parametrize("training", network.TRAININGS)
def test_every_training_spends_the_same_budget_and_learns(training):
    labels = np.arange(40) % 2
    rows = np.random.default_rng(0).normal(labels[:, None], 1, (40, 12))
    trained, curve = network.train(rows, labels, training)
    assert curve[-1, 0] == pytest.approx(network.BUDGET, abs=network.EPOCH_COST)
    assert (trained.logits(rows).argmax(1) == labels).all()


def test_bad_input_names_its_cause():
    masks = render_walk(0, 0)
    for nobody in 0 * masks, filmed(0 * masks):
        with pytest.raises(ts.Error, match="no walker"):
            find_walks(nobody)
    sliding = np.array([np.roll(masks[0], shift, 1) for shift in range(60)])
    for short in masks[:1], masks[:10], masks[:22], masks[[5] * 60], sliding:
        with pytest.raises(ts.Error, match="less than one gait cycle"):
            find_walks(short)
    with pytest.raises(ts.Error, match="single class"):
        model.enrol([("a", walk_of(0, 0)), ("a", walk_of(0, 1))])


@pytest.mark.parametrize("board", ["xu4-a15", "c6201"])
def test_the_boards_give_the_hosts_answers(gallery, board):
    (walk,) = find_walks(render_walk(0, 5, frames=26))
    for published in False, True:
        ours = model.identify(gallery, walk, published, Target(board))
        assert ours.scores == model.identify(gallery, walk, published).scores
    frames = filmed(walk.masks)
    empty = kernels.background(frames[::6], Target(board))[0]
    assert (empty == silhouettes.background(frames[::6])).all()
    assert (
        kernels.silhouette(frames[3], empty, Target(board))[0] == silhouettes.silhouette(frames[3], empty)
    ).all()
