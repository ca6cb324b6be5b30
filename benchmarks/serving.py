"""A bounded load test of `spc serve` on loopback: a stream, an overload, and the recovery."""

import asyncio
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import aiohttp
import numpy as np
import psutil
from websockets.asyncio.client import connect

import spc_hw
from spc_hw.serving import tensors

SPC = str(Path(sys.executable).with_name("spc"))
RATE, SECONDS, BATCH = 1000, 20, 64
DECODER = spc_hw.load_decoder("natural64")
FRAMES = DECODER.patterns.measure(np.random.default_rng(0).random((BATCH, 64, 64)) ** 2)


def spread(seconds):
    return "p50 {:.1f} ms, p99 {:.1f} ms".format(*1e3 * np.quantile(seconds, [0.5, 0.99]))


async def paced(rate, count):
    """The number and due time of each event. Latency counts from then, so no delay is hidden."""
    started = time.monotonic()
    for number in range(count):
        due = started + number / rate
        if (wait := due - time.monotonic()) > 0 or number % 16 == 0:
            await asyncio.sleep(max(wait, 0))
        yield number, due


async def stream(url):
    count, expected, dues, waits = RATE * SECONDS, DECODER(FRAMES), [], []
    address = f"{url.replace('http', 'ws')}/v2/models/natural64/stream"
    async with connect(address, proxy=None, compression=None) as socket:

        async def send():
            async for number, due in paced(RATE, count):
                dues.append(due)
                await socket.send(number.to_bytes(8, "little") + FRAMES[number % BATCH].tobytes())

        sender = asyncio.create_task(send())
        for number in range(count):
            answer = await socket.recv()
            waits.append(time.monotonic() - dues[number])
            assert int.from_bytes(answer[:8], "little") == number
            row = np.frombuffer(answer, "<f4", 64, 8)
            assert np.abs(row - expected[number % BATCH, 0]).max() < 1e-4
        await sender
    rate = count / (time.monotonic() - dues[0])
    print(f"Stream: {count} frames at {rate:.0f} a second, all right and in order, {spread(waits)}")


async def requests(url, server):
    body, headers = tensors.write(
        "inputs", "measurements", FRAMES, True, parameters={"binary_data_output": True}
    )
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=500)) as session:

        async def ask():
            started = time.monotonic()
            async with session.post(
                f"{url}/v2/models/natural64/infer", data=body, headers=headers
            ) as answer:
                await answer.read()
            return answer.status, time.monotonic() - started

        async def in_turn(count):
            return [await ask() for _ in range(count)]

        async def offer(title, rate, seconds):
            tasks, most = [], 0
            async for number, _ in paced(rate, round(rate * seconds)):
                tasks.append(asyncio.create_task(ask()))
                most = most if number % 20 else max(most, server.memory_info().rss >> 20)
            answers = await asyncio.gather(*tasks)
            print(f"{title}, {rate:.0f} requests a second for {seconds} s: at most {most} MB")
            for status, count in Counter(status for status, _ in answers).items():
                print(f"  {count} × {status}, {spread([s for got, s in answers if got == status])}")

        started = time.monotonic()
        await asyncio.gather(*(in_turn(25) for _ in range(4)))
        capacity = 100 / (time.monotonic() - started)
        print(f"Capacity: {capacity:.0f} requests of {BATCH} frames a second")
        await offer("Ten times that", 10 * capacity, 10)
        await offer("Straight after, half of it", capacity / 2, 5)


if __name__ == "__main__":
    with subprocess.Popen(
        [SPC, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            url = re.search(r"http://[^/]+", child.stderr.readline())[0]
            asyncio.run(stream(url))
            asyncio.run(requests(url, psutil.Process(child.pid)))
        finally:
            child.send_signal(signal.SIGINT)
