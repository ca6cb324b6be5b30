"""Running a rig from start to end."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from spc_hw.decoding import Decoder, load_decoder
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable
from spc_hw.frames import Status
from spc_hw.live.pipeline import Pipeline
from spc_hw.live.state import RateMeter, Snapshot, View
from spc_hw.live.tape import Tape
from spc_hw.measuring import check_tuning
from spc_hw.outputs import Output
from spc_hw.rig import Rig


def run(
    rig: Rig,
    *,
    frames: int | None = None,
    record: PathLike | None = None,
    out: PathLike | None = None,
    view: View | None = None,
    decoder: Decoder | None = None,
    overwrite: bool = False,
) -> Counter[Status]:
    """Acquire until `frames` are done, the view is closed or Ctrl-C. Returns the statuses' counts.

    Every complete frame goes to the recording `record` and, decoded, to `out`. If a device
    or the decoder fails, the frames before that are kept, and then its error is raised.
    """
    decoder = decoder or load_decoder(rig.patterns)
    if (decoder.patterns.hash, decoder.patterns.shape) != (rig.patterns.hash, rig.patterns.shape):
        raise SpcError("The decoder belongs to other patterns than those on the rig.")
    if not decoder.own_scale:
        check_tuning(decoder.patterns, rig.calibration)
    output = None
    if out:
        output = Output(Path(out), decoder.output_shape, rig.frame_s, frames, decoder.class_names)
        output.check(overwrite)
    if record:
        check_writable(Path(record), overwrite)
        if output and output.path.resolve() == Path(record).resolve():
            raise SpcError("--record and --out need different files.")

    with ExitStack() as outer:
        # BLAS threads spin between calls, on cores that the decoder needs.
        outer.enter_context(threadpool_limits(1, "blas"))
        writing = outer.enter_context(ExitStack())
        write = writing.enter_context(output.open(salvage=not record)) if output else None
        tape = outer.enter_context(Tape(rig, record, overwrite))
        pipeline = Pipeline(rig, decoder, frames, tape, write)
        range_v = rig.settings.detector.limits_v(rig.acquisition.sampling)
        fixed = Snapshot(
            class_names=decoder.class_names, paired=rig.meter.paired, range_v=range_v, tape=tape
        )
        _watch(pipeline, view, tape, fixed)
        if (recorder := tape.recorder) and pipeline.counts.total() != frames:
            recorder.outcome = "stopped"
        if pipeline.writing_error:
            raise pipeline.writing_error
        if pipeline.latest:
            writing.close()
        if error := pipeline.decoding_error or pipeline.acquiring_error:
            raise error
        if not pipeline.counts:
            raise SpcError("The run ended before its first frame was complete.")
    return pipeline.counts


def _watch(pipeline: Pipeline, view: View | None, tape: Tape, fixed: Snapshot) -> None:
    """Run the pipeline to its end, and meanwhile show its newest frame from time to time."""
    rate = RateMeter()
    shown, last_index = 0, -1
    try:
        pipeline.start()
        while not pipeline.wait(view.interval_s if view else 0.2):
            if view is None:
                continue
            frame, result, latency_s = pipeline.latest or (None, None, None)
            if frame and frame.index != last_index:
                shown, last_index = shown + 1, frame.index
            counts, recorder = pipeline.counts, tape.recorder
            snapshot = replace(
                fixed,
                counts=counts,
                skipped=last_index + 1 - shown,
                frames_per_s=rate.update(counts.total()),
                recorded=recorder.committed if recorder else None,
                frame=frame,
                result=result,
                latency_s=latency_s,
            )
            if not view.show(snapshot):
                break
    except KeyboardInterrupt:
        pass
    finally:
        pipeline.stop()
        while not pipeline.wait(0.2):
            pass
