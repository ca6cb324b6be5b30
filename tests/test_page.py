"""The live page, in headless Chromium."""

import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import spc_hw
from conftest import need
from helpers import smooth_scenes
from spc_hw.serving.address import Address
from spc_hw.serving.client import RemoteDecoder
from spc_hw.serving.server import serve

expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    need(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))
        yield page
        browser.close()
    assert not faults


@contextmanager
def camera(*flags):
    line = ["spc-run", "--web", "--port", "0", *flags]
    with subprocess.Popen(line, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield re.search(r"http://\S+", run.stderr.readline())[0]
        finally:
            run.send_signal(signal.SIGINT)
            assert "Traceback" not in run.communicate(timeout=60)[1]


def test_it_shows_averages_saves_and_records(page, walsh_file, scenes):
    np.save("scene.npy", scenes[0])
    with camera(
        "--patterns", walsh_file, "--scene", "scene.npy", "--set", "detector.white_v=4"
    ) as url:
        page.goto(url)
        expect(page.locator("#link")).to_have_text("Live")
        expect(page.locator("#sync")).to_have_text("Sync OK")
        page.get_by_text("16", exact=True).click()
        expect(page.locator("#caption")).to_contain_text("mean of 16")
        with page.expect_download() as saved:
            page.get_by_role("button", name="Snapshot").click()
        picture = np.asarray(Image.open(saved.value.path()).convert("L")) / 255
        assert picture == pytest.approx(scenes[0], abs=0.03)
        for _ in range(2):
            page.get_by_role("button", name="Record").click()
            expect(page.get_by_role("button", name="Stop")).to_be_visible()
            expect(page.locator("#tape")).to_contain_text(re.compile(r": \d\d+ frames"))
            page.get_by_role("button", name="Stop").click()
            expect(page.get_by_role("button", name="Record")).to_be_visible()
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#notice")).to_contain_text("Not connected")
    files = list(Path().glob("run-*.spc"))
    assert len(files) == 2
    for file in files:
        with spc_hw.Recording(file) as recording:
            numbers = [frame.index for frame in recording.frames()]
            assert (recording.outcome, set(np.diff(numbers))) == ("stopped", {1})


def test_a_bad_frame_shows_its_cause_and_no_picture(page, walsh_file):
    with camera("--patterns", walsh_file, "--set", "detector.range_v=0.5") as url:
        page.goto(url)
        expect(page.locator("#notice")).to_contain_text("Bad frame: saturated")
        expect(page.locator("#saturation")).to_have_class("lamp bad")
        expect(page.locator("#picture")).to_be_hidden()
        expect(page.locator("#snapshot")).to_be_disabled()


def test_the_servers_page_needs_the_token_and_keeps_class_names_as_text(page):
    shipped, token = spc_hw.load_patterns("fashion32-classes"), "a+token/of=some-length"
    names = [f"<b>class {number}</b>" for number in range(10)]
    meta = shipped.meta.model_copy(update={"class_names": names})
    patterns = spc_hw.PatternSet(shipped.patterns, shipped.decoder_onnx, meta)
    decoders = {"first": spc_hw.load_decoder("fashion32"), "kinds": spc_hw.load_decoder(patterns)}
    with serve(decoders, Address(port=0, token=token)) as site:
        page.goto(site.url)
        expect(page.locator("#notice")).to_contain_text("needs its token")
        page.goto(f"{site.url}/#token={token}")
        expect(page.locator("#notice")).to_contain_text("Waiting")
        page.locator("#model").select_option("kinds")
        values = patterns.measure(smooth_scenes(1, (32, 32))[0])
        logits = RemoteDecoder(patterns, site.url, token)(values)
        expect(page.locator("#classes span").first).to_have_text(names[logits.argmax()])
        expect(page.locator("#record")).to_be_hidden()
        expect(page.locator("#notice")).to_contain_text("No frame for")


def test_the_servers_page_goes_to_the_decoder_that_gets_frames(page, walsh, scenes):
    decoders = {"idle": spc_hw.load_decoder("fashion32"), "busy": spc_hw.load_decoder(walsh)}
    with serve(decoders, Address(port=0)) as site:
        page.goto(site.url)
        expect(page.locator("#model")).to_have_value("idle")
        RemoteDecoder(walsh, site.url)(walsh.measure(scenes[0]))
        expect(page.locator("#model")).to_have_value("busy")
        expect(page.locator("#caption")).to_contain_text("8×8")
