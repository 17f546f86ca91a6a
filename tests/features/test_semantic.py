import sys
from types import SimpleNamespace

import numpy as np
import pytest

from features import semantic
from features.errors import FeatureError
from features.semantic import Embedder


class LetterModel:
    """Stands in for tokenizer and session: a token is a letter, and its vector marks its place in the alphabet."""

    def __init__(self):
        self.batches = []

    def encode(self, text):
        return SimpleNamespace(ids=[ord(letter) % 32 for letter in text[: semantic.MAX_TOKENS]])

    def get_inputs(self):
        return [SimpleNamespace(name="input_ids"), SimpleNamespace(name="attention_mask")]

    def run(self, _, inputs):
        self.batches.append(inputs["input_ids"].shape)
        return [np.eye(32)[inputs["input_ids"]]]


@pytest.fixture
def model(monkeypatch):
    model = LetterModel()
    monkeypatch.setattr(semantic, "_load", lambda name: (model, model))
    return model


def test_vectors_are_unit_means_in_the_order_asked(model):
    vectors = Embedder().embed(["abb", " ", "c", "abb"])
    assert vectors.dtype == np.float32
    assert vectors[:, 1:4] == pytest.approx(np.array([[1, 2, 0], [0, 0, 0], [0, 0, 5**0.5], [1, 2, 0]]) / 5**0.5)


def test_texts_are_batched_by_length_and_cached_within_a_bound(model):
    embedder = Embedder(cache_size=2)
    model.batches.clear()
    embedder.embed(["ab", "c", "de", "c"])
    embedder.embed(["de", "c"])
    assert model.batches == [(1, 1), (2, 2)]
    embedder.embed(["ab"])
    assert model.batches[2:] == [(1, 2)]


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(FeatureError, match=r"\.\[semantic\]"):
        Embedder()


def test_a_folder_without_a_model_is_named(tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(FeatureError, match=r"tokenizer\.json and model\.onnx"):
        Embedder(tmp_path)
