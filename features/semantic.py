"""Sentence embeddings, from the optional `semantic` extra."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from features.errors import FeatureError
from features.jit import Array

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 128
MAX_CHARACTERS = 1_000
MAX_CACHED_TEXTS = 50_000
_TOKENS_PER_BATCH = 512


class Embedder:
    """The mean of an ONNX sentence model's token vectors, on one thread.

    `name_or_folder` is a model on the Hugging Face hub, or a folder with `tokenizer.json` and `model.onnx` or
    `onnx/model.onnx`. A name without an owner is looked up among the ONNX conversions under `Xenova/`.
    """

    def __init__(self, name_or_folder: str | Path = DEFAULT_MODEL, cache_size: int = MAX_CACHED_TEXTS) -> None:
        self.name = str(name_or_folder)
        self._cache: OrderedDict[str, Array] = OrderedDict()
        self._cache_size = cache_size
        self._lock = threading.Lock()
        try:
            self._tokenizer, self._session = _load(self.name)
            self.dimensions: int = self._run([self._tokenizer.encode("test").ids]).shape[1]
        except ImportError as error:
            hint = "run pip install '.[semantic]' in swing's source folder"
            raise FeatureError(f"embeddings need the `semantic` extra ({error.name} is missing): {hint}") from error
        except Exception as error:  # the hub client and onnxruntime share no narrower base class
            raise FeatureError(f"cannot use the embedding model {self.name!r}: {error}") from error

    def embed(self, texts: Sequence[str]) -> Array:
        """One float32 unit vector for each text, from its first `MAX_TOKENS` tokens. A blank text gives zeros."""
        keys = [text[:MAX_CHARACTERS].strip() for text in texts]
        with self._lock:
            self._cache.update(self._compute([key for key in dict.fromkeys(keys) if key not in self._cache]))
            vectors = np.empty((len(keys), self.dimensions), np.float32)
            for at, key in enumerate(keys):
                vectors[at] = self._cache[key]
                self._cache.move_to_end(key)
            while len(self._cache) > self._cache_size:
                self._cache.popitem(last=False)
        return vectors

    def _compute(self, texts: list[str]) -> dict[str, Array]:
        """Batch texts of equal length: padding would cost time, and make a vector depend on its neighbours."""
        vectors = {"": np.zeros(self.dimensions, np.float32)} if "" in texts else {}
        ids = {text: self._tokenizer.encode(text).ids for text in texts if text}
        for length, group in groupby(sorted(ids, key=lambda text: len(ids[text])), lambda text: len(ids[text])):
            equal, size = list(group), _TOKENS_PER_BATCH // max(length, 1)
            for start in range(0, len(equal), size):
                batch = equal[start : start + size]
                vectors.update(zip(batch, map(np.copy, self._run([ids[text] for text in batch])), strict=True))
        return vectors

    def _run(self, ids: list[list[int]]) -> Array:
        batch = np.array(ids, np.int64)
        inputs = {"input_ids": batch, "attention_mask": np.ones_like(batch), "token_type_ids": np.zeros_like(batch)}
        output = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        pooled = (output.mean(axis=1) if output.ndim == 3 else output).astype(np.float32)
        return pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)


def _load(name: str) -> tuple[Any, Any]:
    import onnxruntime
    import tokenizers

    tokenizer_file, model_file = _model_files(name)
    tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MAX_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return tokenizer.compile(), onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])


def _model_files(name: str) -> tuple[str, str]:
    folder = Path(name).expanduser()
    if folder.exists() or name.startswith(("/", ".", "~")):
        models = [path for path in (folder / "model.onnx", folder / "onnx/model.onnx") if path.is_file()]
        if not models or not (folder / "tokenizer.json").is_file():
            raise FileNotFoundError("expected a folder with tokenizer.json and model.onnx or onnx/model.onnx")
        return str(folder / "tokenizer.json"), str(models[0])
    from huggingface_hub import hf_hub_download

    repository = name if "/" in name else f"Xenova/{name}"
    return hf_hub_download(repository, "tokenizer.json"), hf_hub_download(repository, "onnx/model.onnx")
