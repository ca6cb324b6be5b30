"""Modelled shot gathers, and SEG-Y files of them."""

import numpy as np
import segyio


def shots(count, receivers=20, seed=0, samples=96):
    """Wavelets that dip too steeply for linear interpolation."""
    rng, (times, places) = np.random.default_rng(seed), np.ogrid[:samples, :receivers]
    gathers = np.zeros((count, samples, receivers), np.float32)
    for gather in gathers:
        for start in rng.uniform(-2.5 * receivers, samples, (samples + 3 * receivers) // 12):
            lag = (times - start - 2.5 * places) / 2.5
            gather += rng.normal() * (1 - 2 * lag**2) * np.exp(-(lag**2))
    return gathers


def write_segy(path, gathers, channels=None, sample_format=5, endian="big"):
    count, samples, receivers = gathers.shape
    spec = segyio.spec()
    spec.samples, spec.tracecount = np.arange(samples), count * receivers
    spec.format, spec.endian = sample_format, endian
    with segyio.create(path, spec) as file:
        for number, (shot, place) in enumerate(np.ndindex(count, receivers)):
            channel = int(place + 1 if channels is None else channels[place])
            file.header[number] = {9: shot + 1, 13: channel, 71: -10, 81: 125 * channel, 85: 70}
            file.trace[number] = gathers[shot, :, place].astype(file.dtype)
