"""`spc serve`, through stock clients and ours. Every server here is the test's own, on loopback."""

import http.client
import json
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tritonclient.http as triton
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import spc_hw
from helpers import command, smooth_scenes, wait_until
from spc_hw import PatternSet, SpcError, load_decoder
from spc_hw.decoding import ClassicalDecoder
from spc_hw.operators import Blocks, Matrix
from spc_hw.serving import tensors
from spc_hw.serving.address import Address
from spc_hw.serving.client import RemoteDecoder
from spc_hw.serving.server import serve

TOKEN = "a-token-of-some-length"
INFER = "/v2/models/natural64/infer"


@pytest.fixture(scope="module")
def decoders():
    blocks = PatternSet(Blocks(Matrix(np.eye(4).reshape(4, 2, 2)), (4, 4)))
    named = {"natural64": "natural64", "classes": "fashion32-classes", "blocks": blocks}
    return {name: load_decoder(source) for name, source in named.items()}


@pytest.fixture(scope="module")
def site(decoders):
    with serve(decoders, Address(port=0), workers=2) as running:
        yield running


def place(site):
    return site.url.removeprefix("http://")


def measured(decoder, count):
    return decoder.patterns.measure(smooth_scenes(count, decoder.patterns.shape))


def ask(site, path, body=None, headers=None):
    with closing(http.client.HTTPConnection(place(site), timeout=30)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()


def message(values, binary=True, name="measurements", **parameters):
    parameters["binary_data_output"] = True
    return tensors.write("inputs", name, np.float32(values), binary, parameters=parameters)


def open_stream(site, name="natural64", query="", **options):
    return connect(f"ws://{place(site)}/v2/models/{name}/stream{query}", proxy=None, **options)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("name", "output"), [("natural64", "image"), ("classes", "logits")])
def test_tritons_client_gets_the_local_results(site, decoders, name, output, binary):
    decoder = decoders[name]
    values = measured(decoder, 20)
    with triton.InferenceServerClient(place(site)) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready(name, "1")
        assert not client.is_model_ready("other")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        assert client.get_model_metadata(name)["inputs"][0]["shape"] == [-1, values.shape[1]]
        given = triton.InferInput("measurements", values.shape, "FP32")
        given.set_data_from_numpy(values, binary_data=binary)
        wanted = [triton.InferRequestedOutput(output, binary_data=binary)]
        result = client.infer(name, [given], outputs=wanted, request_id="7")
        assert result.get_response()["id"] == "7"
        assert result.as_numpy(output) == pytest.approx(decoder(values), abs=1e-5)
        assert np.array_equal(client.infer(name, [given]).as_numpy(output), result.as_numpy(output))
        with pytest.raises(triton.InferenceServerException, match="other patterns"):
            client.infer(name, [given], parameters={"pattern_hash": "0"})


def test_wrong_requests_are_refused_with_their_cause(site):
    good = np.ones((1, 200))
    body, headers = message(good)
    for request, status, cause in (
        (message(good, pattern_hash="0"), 409, "other patterns"),
        (message(np.ones((1, 199))), 400, "(frames, 200)"),
        (message(np.ones(200)), 400, "(frames, 200)"),
        (message(good * np.inf), 400, "NaN or infinity"),
        (message(good * np.nan, binary=False), 400, "NaN or infinity"),
        (message(good * 3e38), 400, "exceed"),
        (message(good, name="x"), 400, "'measurements'"),
        (message(np.ones((1025, 200))), 413, "1024 frames"),
        ((body[:-4], headers), 400, "796"),
        ((body, headers | {tensors.HEADER_LENGTH: "-1"}), 400, "must be a number"),
        ((body, headers | {"Content-Encoding": "gzip"}), 415, "compression"),
        ((b"", {"Content-Length": str(2**40)}), 413, "8 MiB"),
        ((b"[" * 100_000, {}), 400, "no inference request"),
    ):
        answer = ask(site, INFER, *request)
        assert (answer[0], cause in json.loads(answer[1])["error"]) == (status, True), answer
    assert ask(site, "/v2/models/other/infer", body, headers)[0] == 404
    assert ask(site, INFER, body, headers)[0] == 200
    metrics = ask(site, "/metrics")[1].decode()
    assert 'spc_refusals_total{status="413"}' in metrics
    assert 'spc_frames_total{model="natural64"}' in metrics


@given(arrays("f4", array_shapes(), elements=st.floats(-1e6, 1e6, width=32)), st.booleans())
def test_tensors_come_back_as_they_were_written(values, binary):
    body, headers = tensors.write("outputs", "image", values, binary)
    assert np.array_equal(tensors.read_response(body, headers.get(tensors.HEADER_LENGTH)), values)


JSON = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=3), st.lists)


@given(st.lists(st.integers(0, 3) | st.integers(), max_size=3), JSON, st.binary(max_size=9))
def test_any_tensor_is_read_whole_or_refused(shape, data, binary):
    tensor = {"name": "x", "datatype": "FP32", "shape": shape, "data": data}
    header = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": len(binary)}}]})
    try:
        _, values = tensors.read_request(header.encode() + binary, str(len(header)))
    except SpcError:
        return
    assert list(values.shape) == shape


def test_a_stream_answers_every_frame_in_order(site, decoders):
    decoder = decoders["natural64"]
    values = measured(decoder, 60)
    expected = decoder(values)
    values[7, 3] = np.nan
    with open_stream(
        site, query=f"?pattern_hash={decoder.patterns.hash}", max_queue=None
    ) as stream:
        for number, frame in enumerate(values):
            stream.send(
                number.to_bytes(8, "little") + frame.tobytes()[: 4 if number == 9 else None]
            )
        for number, picture in enumerate(expected):
            answer = stream.recv(30)
            if number in (7, 9):
                assert json.loads(answer)["frame"] == number
            else:
                assert int.from_bytes(answer[:8], "little") == number
                assert np.allclose(np.frombuffer(answer[8:], "<f4"), picture.ravel(), atol=1e-5)
    with pytest.raises(InvalidStatus, match="409"):
        open_stream(site, query="?pattern_hash=0")


def test_blocks_are_served_at_any_size(site, decoders):
    patterns, scene = decoders["blocks"].patterns.covering((2, 6)), smooth_scenes(1, (2, 6))[0]
    assert RemoteDecoder(patterns, site.url)(patterns.measure(scene)) == pytest.approx(scene)
    with open_stream(site, "blocks", "?rows=1&columns=3") as stream:
        stream.send(bytes(8) + patterns.measure(scene).tobytes())
        assert np.frombuffer(stream.recv(30)[8:], "<f4") == pytest.approx(scene.ravel())


def test_other_names_and_origins_are_refused(site):
    assert ask(site, "/v2", headers={"Host": "localhost:1"})[0] == 200
    assert ask(site, "/v2", headers={"Origin": site.url})[0] == 200
    for headers in (
        {"Host": "bench.example"},
        {"Origin": "http://bench.example"},
        {"Origin": "null"},
    ):
        assert ask(site, "/v2", headers=headers)[0] == ask(site, "/", headers=headers)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        open_stream(site, origin="http://bench.example")


def test_a_token_guards_everything_but_the_empty_page(decoders):
    with serve(decoders, Address(port=0, token=TOKEN, allow_host=["Edge.example"])) as site:
        for path in ("/v2", "/metrics", "/v2/health/live", "/v2/models/natural64"):
            assert ask(site, path)[0] == 401
            assert ask(site, path, headers={"Authorization": f"Bearer {TOKEN}x"})[0] == 401
            headers = {"Authorization": f"Bearer {TOKEN}", "Host": "edge.example"}
            assert ask(site, path, headers=headers)[0] == 200
        assert ask(site, "/")[0] == 200
        with pytest.raises(InvalidStatus, match="401"):
            connect(f"ws://{place(site)}/live", proxy=None)
        patterns = decoders["classes"].patterns
        with pytest.raises(SpcError, match="401"):
            RemoteDecoder(patterns, site.url)
        assert RemoteDecoder(patterns, site.url, TOKEN).class_names == patterns.meta.class_names


def test_other_addresses_need_a_good_token():
    with pytest.raises(SpcError, match="needs a token"):
        Address.checked(host="0.0.0.0")
    with pytest.raises(SpcError, match="16 or more"):
        Address.checked(host="0.0.0.0", token="short")


def test_under_overload_it_refuses_the_excess_and_recovers(walsh):
    release = threading.Event()

    class Held(ClassicalDecoder):
        def _decode(self, batch):
            release.wait(60)
            return super()._decode(batch)

    request = "/v2/models/held/infer", *message(np.ones((1, 64)))
    with serve({"held": Held(walsh)}, Address(port=0), 1) as site, ThreadPoolExecutor(50) as pool:
        answers = [pool.submit(ask, site, *request) for _ in range(50)]
        wait_until(lambda: sum(answer.done() for answer in answers) == 18)
        assert ask(site, "/v2/health/ready")[0] == 200
        release.set()
        assert sorted(answer.result()[0] for answer in answers) == [200] * 32 + [503] * 18
        assert ask(site, *request)[0] == 200


def test_slow_clients_hold_up_no_others(site, decoders):
    host, port = place(site).split(":")
    body, headers = message(np.ones((300, 200)))
    lines = [f"POST {INFER} HTTP/1.1", f"Host: {host}", f"Content-Length: {len(body)}"]
    head = "\r\n".join([*lines, *map(": ".join, headers.items()), "", ""]).encode()
    stalled = [socket.create_connection((host, int(port))) for _ in range(80)]
    for connection in stalled[2:]:
        connection.sendall(head + body[:100])
    for connection in stalled[:2]:  # these never read their answers
        connection.sendall(head + body)
    with open_stream(site, max_queue=1, close_timeout=0) as deaf:
        for _ in range(400):
            deaf.send(bytes(808))
        assert [ask(site, INFER, *message(np.ones((1, 200))))[0] for _ in range(5)] == [200] * 5
    for connection in stalled:
        connection.close()


def test_a_bench_streams_to_the_command():
    line = "spc serve --port 0 --patterns natural64 --patterns fashion32 --threads 1 --provider CPU"
    with subprocess.Popen(line.split(), stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            run = "spc-run --no-view --fast --frames 20 --patterns"
            command(f"{run} fashion32 --record r.spc --out far.npy --decoder {url}")
            refused = command(f"{run} fashion32-classes --decoder {url}", fails=True)
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stderr.read(), server.wait()) == ("", 0)
    assert "no decoder for these patterns" in refused.stderr
    with spc_hw.Recording("r.spc") as recording:
        spc_hw.decode_recording(recording, "near.npy")
    assert np.load("far.npy") == pytest.approx(np.load("near.npy"), abs=1e-5)


def test_an_unknown_provider_is_refused():
    with pytest.raises(SpcError, match=r"only .*cpu"):
        load_decoder("natural64", provider="abacus")


def test_the_decoder_is_exported_bare_and_for_triton(decoders, walsh_file):
    command("spc export natural64 --out bare.onnx")
    values = measured(decoders["natural64"], 2)
    (images,) = onnxruntime.InferenceSession("bare.onnx").run(None, {"measurements": values})
    assert images == pytest.approx(decoders["natural64"](values), abs=1e-5)
    command("spc export natural64 --triton --out models")
    assert Path("models/natural64/1/model.onnx").read_bytes() == Path("bare.onnx").read_bytes()
    assert "dims: [64, 64]" in Path("models/natural64/config.pbtxt").read_text()
    assert "no ONNX" in command(f"spc export {walsh_file} --out w.onnx", fails=True).stderr
