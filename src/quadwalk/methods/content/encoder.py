"""Sentence embeddings from a transformer in ONNX form, named on the hub or kept in a folder."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.progress import track

NO_ENCODER = "none"
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_NETWORKS = "onnx/model.onnx", "model.onnx"
_MAX_TOKENS = 128  # read of each text: time grows faster than this, and the start says most
_BATCH_TOKENS = 1024  # a batch this small stays in the processor's cache
_BLOCK_TEXTS = 50_000  # tokenised at a time, which bounds memory


@dataclass(frozen=True)
class Encoder:
    name: str
    tokenizer: Any
    session: Any
    pools_first_token: bool  # or else the mean of all
    checksum: int  # of the network, as vectors from two versions of it cannot be compared

    def encode(self, texts: list[str]) -> np.ndarray:
        """(len(texts), n_dimensions) float16, of unit norm. There must be a text."""
        blocks = spans(len(texts), _BLOCK_TEXTS)
        return np.concatenate([self._encode(texts[start:stop]) for start, stop in blocks])

    def _encode(self, texts: list[str]) -> np.ndarray:
        tokens = [each.ids for each in self.tokenizer.encode_batch(texts)]
        lengths = np.array([len(each) for each in tokens])
        # Texts of one length need no padding, so that no time is spent on it.
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        batches = [
            group[start:stop]
            for group in groups
            for start, stop in spans(len(group), _BATCH_TOKENS // max(lengths[group[0]], 1))
        ]
        done = in_parallel(lambda rows: self._run([tokens[row] for row in rows]), batches)
        vectors = np.concatenate(list(track(done, "Encoding texts", len(batches))))
        return vectors[np.argsort(np.concatenate(batches))]

    def _run(self, tokens: list[list[int]]) -> np.ndarray:
        ids = np.array(tokens, np.int64)
        known = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        needed = {each.name for each in self.session.get_inputs()}
        outputs = [each.name for each in self.session.get_outputs()]
        output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        try:
            (vectors,) = self.session.run([output], {n: known[n] for n in needed & set(known)})
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise _unusable(self.name, error) from error
        if vectors.ndim == 3:
            vectors = vectors[:, 0] if self.pools_first_token else vectors.mean(axis=1)
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


@lru_cache(maxsize=2)
def load_encoder(name: str, version: int = 0) -> Encoder:
    """`version` is the checksum that the caller expects: under another, the files are read anew."""
    with needs_extra("text"):
        import onnxruntime
        import tokenizers

        folder = Path(name) if Path(name).is_dir() else _downloaded(name)
    networks = [folder / each for each in _NETWORKS if (folder / each).is_file()]
    if not networks or not (folder / _TOKENIZER).is_file():
        raise QuadwalkError(
            f"the encoder {name!r} must hold {_TOKENIZER} and {' or '.join(_NETWORKS)}; "
            "Xenova/all-MiniLM-L6-v2 is one that does"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # batches run side by side instead
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    try:
        tokenizer = tokenizers.Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MAX_TOKENS)
        session = onnxruntime.InferenceSession(networks[0], options, ["CPUExecutionProvider"])
        pooling = (
            json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        )
        first = bool(pooling.get("pooling_mode_cls_token"))
        checksum = xxhash.xxh3_64_intdigest(networks[0].read_bytes())
        return Encoder(name, tokenizer.compile(), session, first, checksum)
    except Exception as error:
        raise _unusable(name, error) from error


def _downloaded(name: str) -> Path:
    from huggingface_hub import snapshot_download

    files = [_TOKENIZER, _POOLING, *_NETWORKS, *(f"{each}_data" for each in _NETWORKS)]
    try:
        return Path(str(snapshot_download(name, allow_patterns=files)))
    except Exception as error:  # the hub's, its HTTP client's or the disk's
        raise QuadwalkError(
            f"the encoder {name!r} is no folder here, and could not be fetched from the "
            f"Hugging Face hub: {_first_line(error)}"
        ) from error


def _unusable(name: str, error: Exception) -> QuadwalkError:
    return QuadwalkError(f"the encoder {name!r} cannot be run: {_first_line(error)}")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
