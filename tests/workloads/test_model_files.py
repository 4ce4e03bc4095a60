from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest

import target_sim as ts
from host.workloads.model_files import load_model, save_model


@dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    gain: float


@dataclass(frozen=True)
class Model:
    layer: Layer
    names: tuple[str, ...]

    def __post_init__(self):
        if len(self.names) != len(self.layer.weights):
            raise ValueError("one name a row")


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "people.model"
    save_model(path, Model(Layer(np.eye(2, dtype=np.int16), np.float32(0.5)), ("Zoë", "b")), "gait")
    return path


def test_a_model_comes_back_under_the_name_given(saved):
    model = load_model(saved, Model, "gait")
    assert (model.names, model.layer.gain, model.layer.weights.dtype) == (("Zoë", "b"), 0.5, np.int16)
    assert model.layer.weights.tolist() == [[1, 0], [0, 1]]
    assert list(saved.parent.iterdir()) == [saved]


def test_another_workload_version_or_shape_is_named(saved):
    with pytest.raises(ts.Error, match="a gait model, not a faces model"):
        load_model(saved, Model, "faces")
    with pytest.raises(ts.Error, match="format version 1, and this release reads 2"):
        load_model(saved, Model, "gait", version=2)
    with pytest.raises(ts.Error, match=r"damaged.*weights"):
        load_model(saved, Layer, "gait")


def test_missing_and_cut_files_are_named(saved):
    with pytest.raises(ts.Error, match="cannot read the model"):
        load_model(saved.with_name("other"), Model, "gait")
    saved.write_bytes(saved.read_bytes()[:100])
    with pytest.raises(ts.Error, match="not a target-sim model"):
        load_model(saved, Model, "gait")


def test_no_changed_byte_gives_a_traceback_or_another_model(saved):
    whole = saved.read_bytes()
    for index in range(len(whole)):
        saved.write_bytes(whole[:index] + bytes([whole[index] ^ 0x21]) + whole[index + 1 :])
        with suppress(ts.Error):
            assert load_model(saved, Model, "gait").layer.weights.tolist() == [[1, 0], [0, 1]]


def test_a_failed_save_keeps_the_old_model(saved):
    before = saved.read_bytes()
    with pytest.raises(NotImplementedError):
        save_model(saved, Layer(object(), 1.0), "gait")
    assert saved.read_bytes() == before
