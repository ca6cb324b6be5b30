"""A bench script. Put a rig file's name in place of "sim" to use other devices."""

import spc_hw

decode = spc_hw.load_decoder("natural64")
with spc_hw.open_rig("sim", decode.patterns) as rig:
    for frame in rig.frames(10):
        print(frame.index, decode(frame.measurements).mean() if frame.good else frame.status)
