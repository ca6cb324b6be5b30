"""A decoder whose large matrices are int8, where that pays."""

import logging
import tempfile
import timeit
from functools import partial
from pathlib import Path

import onnx
from onnxruntime.quantization import quantize_dynamic

from spc_hw.arrays import Floats
from spc_hw.decoding import load_decoder
from spc_hw.errors import SpcError
from spc_hw.patterns import PatternSet
from spc_hw.scoring import mean_psnr_db

MOST_LOSS_DB, LEAST_SPEED_UP = 0.1, 1.1


def quantise(patterns: PatternSet, scenes: Floats) -> PatternSet:
    """Refused unless it is faster on this computer, and nearly as good on `scenes`."""
    if patterns.decoder_onnx is None or patterns.meta.task != "recover":
        raise SpcError("Only an ONNX decoder of pictures can be quantised.")
    sets = patterns, PatternSet(patterns.operator, _int8(patterns.decoder_onnx), patterns.meta)
    decoders = [load_decoder(each, threads=1) for each in sets]
    before_db, after_db = (mean_psnr_db(decoder, scenes) for decoder in decoders)
    if not (loss_db := before_db - after_db) < MOST_LOSS_DB:
        raise SpcError(f"With int8 this decoder loses {loss_db:.2f} dB. Keep it as it is.")
    calls = [partial(decoder, patterns.measure(scenes[0])) for decoder in decoders]
    rounds = [[timeit.timeit(call, number=5) for call in calls] for _ in range(10)]
    before_s, after_s = map(min, zip(*rounds, strict=True))
    if before_s < LEAST_SPEED_UP * after_s:
        raise SpcError("With int8 this decoder is not clearly faster here. Keep it as it is.")
    scores = {"int8_loss_db": round(loss_db, 3), "int8_speed_up": round(before_s / after_s, 2)}
    meta = patterns.meta.model_copy(update={"scores": patterns.meta.scores | scores})
    return PatternSet(patterns.operator, sets[1].decoder_onnx, meta)


def _int8(content: bytes) -> bytes:
    model = onnx.load_from_string(content)
    del model.graph.value_info[:]
    # A batch shares one int8 scale, so the steps before the brightness is evened out stay exact.
    kinds = [node.op_type for node in model.graph.node]
    if "Div" not in kinds or "MatMul" not in kinds[kinds.index("Div") :]:
        raise SpcError("This decoder has no matrices that would gain from int8. Keep it as it is.")
    early = [node.name for node in model.graph.node[: kinds.index("Div")]]
    logging.getLogger().addHandler(logging.NullHandler())  # or onnxruntime's hints are printed
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        # With the full range, sums overflow on processors that have no VNNI.
        quantize_dynamic(
            model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=early
        )
        return path.read_bytes()
