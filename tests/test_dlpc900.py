import errno
import hashlib
import json

import numpy as np
import pytest
import usb.core
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import spc_hw
from helpers import hadamard, make_masks
from spc_bridge.dlpc900 import commands
from spc_bridge.dlpc900.driver import Dlpc900, Dlpc900Settings
from spc_bridge.dlpc900.emulator import Controller
from spc_bridge.dlpc900.images import encode_images
from spc_bridge.dlpc900.rle_decoder import decode_image
from spc_bridge.dlpc900.transports import HidTransport, PyusbTransport
from spc_bridge.dlpc900.usb_emulator import HidModule, UsbBackend
from spc_hw.mosaic import Mosaic
from spc_hw.placement import Placement

MASKS = Placement().place(make_masks(hadamard(4)), (1080, 1920))


@pytest.fixture(scope="module")
def vectors(outside):
    return json.loads((outside / "hardware/dlpc900_vectors.json").read_text())


@pytest.fixture
def controller(walsh):
    with spc_hw.open_rig("sim", walsh) as rig:
        return Controller(rig.bench, commands.MODELS["DLP6500"])


def connect(controller, **settings):
    transport = HidTransport(HidModule(controller), None)
    return Dlpc900(Dlpc900Settings(driver="dlpc900", **settings), transport)


def pixels_of(vector):
    y, x = np.mgrid[: vector["height"], : vector["width"]]
    planes = (eval(vector["formula"], {"x": x, "y": y, "k": k}) for k in range(vector["planes"]))
    return sum(plane.astype(np.uint32) << k for k, plane in enumerate(planes))


def encode(pixels, controllers=1):
    merged = Mosaic.of(pixels)
    planes = merged.tiles >> np.arange(24)[:, None, None] & 1
    return encode_images(merged.with_tiles(planes.astype(bool)), controllers)[0]


def test_images_are_tis_byte_for_byte(vectors):
    cases = [(v, [v["ti_erle"]]) for v in vectors["small_images"]]
    cases += [(v, [v["encoded"]["ti"]]) for v in vectors["full_images"]]
    dual = vectors["dual_controller"]
    cases.append((dual, [dual["primary"]["ti"], dual["secondary"]["ti"]]))
    for vector, expected in cases:
        images = encode(pixels_of(vector), len(expected))
        assert [hashlib.sha256(i).hexdigest() for i in images] == [e["sha256"] for e in expected]


def test_the_emulator_unpacks_other_encoders_images(vectors):
    for vector in vectors["small_images"]:
        header = bytes.fromhex(vector["ti_erle"]["header"])
        for body in (vector["ti_erle"]["body"], vector["mcsim_erle_body"]):
            np.testing.assert_array_equal(
                decode_image(header + bytes.fromhex(body)), pixels_of(vector)
            )


def our_data(name, p):
    """Our bytes for a recorded command, or None if the driver never sends the like."""
    if name == "lut_definition":
        usual = (
            p["clear_after"],
            p["bit_depth"],
            p["wait_for_trigger"],
            p["byte9_bit0_disable_trig2"],
        )
        return (
            commands.lut_entry(p["index"], p["exposure_us"], p["dark_us"])
            if usual == (1, 1, 0, 0)
            else None
        )
    if name == "lut_config":
        return commands.lut_configuration(p["entries"], p["patterns_to_display"])
    if name.startswith("bmp_load_init"):
        return commands.begin_image(p["image"], p["size_with_header"])
    if name == "trigger_out" and (p["number"], p["invert"]) == (2, 0):
        return commands.trigger_out(p["rising_us"])
    return {"stop": commands.STOP, "start": commands.START}.get(name)


def test_commands_and_reports_are_tis(vectors):
    compared = 0
    for vector in vectors["commands"]:
        if (data := our_data(vector["name"], vector["params"])) is not None:
            message = bytes.fromhex(vector["messages"]["ti"])
            command = commands.Command(int(vector["command"], 16))
            assert commands.reports(*message[:2], command, data) == [message.ljust(64, b"\0")]
            compared += 1
    assert compared == 14
    for vector in vectors["framing"]:
        (chunk,) = commands.image_chunks(
            bytes((7 * i + 1) % 256 for i in range(vector["chunk_bytes"]))
        )
        ours = commands.reports(0, vector["sequence"], commands.Command.IMAGE_DATA, chunk)
        assert [report.hex() for report in ours] == vector["reports"]


def test_every_message_has_tis_flags(vectors, controller):
    dmd = connect(controller)
    dmd.upload(MASKS, gap=True)
    dmd.start()
    dmd.close()
    messages = (bytes.fromhex(vector["messages"]["ti"]) for vector in vectors["commands"])
    flags = {message[4:6]: message[0] for message in messages} | {b"\x2b\x1a": 0}
    assert [m[0] for m in controller.messages] == [flags[m[4:6]] for m in controller.messages]


@given(
    tiles=arrays(
        np.uint32,
        st.tuples(st.integers(1, 5), st.integers(1, 12)),
        elements=st.sampled_from([0, 1, 0x800100, 0xFFFFFF]),
    ),
    widths=st.lists(st.sampled_from([1, 1, 1, 2, 127, 128, 300]), min_size=12, max_size=12),
    height=st.integers(1, 3),
)
def test_any_image_comes_back_and_tiles_change_no_byte(tiles, widths, height):
    pixels = tiles.repeat(height, 0).repeat(widths[: tiles.shape[1]], 1)
    (image,) = encode(pixels)
    np.testing.assert_array_equal(decode_image(image), pixels)
    planes = (pixels >> np.arange(24)[:, None, None] & 1).astype(bool)
    mirror_by_mirror = Mosaic(planes, *(np.arange(side + 1) for side in pixels.shape))
    assert encode_images(mirror_by_mirror, 1) == [[image]]


def test_the_order_of_an_upload_and_of_closing(controller):
    controller.firmware = (5, 0, 0)
    controller.replies.extend([bytes([0xC0, 2, 1, 0, 99]).ljust(64)] * 3)  # left by another program
    dmd = connect(controller)
    dmd.upload(MASKS, gap=True)
    dmd.start()
    dmd.close()
    steps = [message[5:3:-1].hex() for message in controller.messages]
    order = [step for step, before in zip(steps, ["", *steps], strict=False) if step != before]
    assert " ".join(order) == (
        "1a24 1a1b 1a24 0609 0201 1a30 1a24 1a1e 1a34 1a31 1a2a 1a2b 1a2a 1a2b 1a31 1a24 0201"
    )
    assert [m[6] for m in controller.messages if m[4:6] == b"\x2a\x1a"] == [1, 0]
    assert controller.idle
    assert not controller.bench.running


def test_the_controllers_own_errors_are_reported(controller):
    with pytest.raises(spc_hw.DeviceError, match=r'Set dmd\.model = "DLP6500"'):
        connect(controller, model="DLP9000")
    dmd = connect(controller)
    with pytest.raises(spc_hw.DeviceError, match=r"error 15.*'the table holds 400 entries'"):
        dmd.upload(Placement().place(np.ones((401, 1, 1), bool), dmd.mirrors), gap=True)
    dmd.upload(MASKS, gap=True)
    controller.hardware_status |= 0x80
    with pytest.raises(spc_hw.DeviceError, match="sequencer error"):
        dmd.start()


def test_a_silent_controller_is_given_up_on_once(controller, monkeypatch):
    dmd = connect(controller)
    monkeypatch.setattr("spc_bridge.dlpc900.link._REPLY_TIMEOUT_S", 0.05)
    monkeypatch.setattr(controller, "receive", lambda report: None)
    with pytest.raises(spc_hw.DeviceError, match="did not answer"):
        dmd.start()
    with pytest.raises(spc_hw.DeviceError, match="does not answer"):
        dmd.close()


def test_denied_permission_names_the_udev_rule(controller):
    class DeniedUsb(UsbBackend):
        def open_device(self, device):
            raise usb.core.USBError("Access denied", errno=errno.EACCES)

    class DeniedHid(HidModule):
        def open_path(self, path):
            raise OSError("open failed")

    for transport, library in ((PyusbTransport, DeniedUsb), (HidTransport, DeniedHid)):
        with pytest.raises(spc_hw.DeviceError, match=r"70-spc-hw\.rules"):
            transport(library(controller), None)


def test_an_absent_board_or_libusb(controller, monkeypatch):
    monkeypatch.setattr(HidModule, "enumerate", lambda *_: [])
    with pytest.raises(spc_hw.DeviceError, match="found no DLPC900"):
        connect(controller)
    for name in ("libusb1", "libusb0", "openusb"):
        monkeypatch.setattr(f"usb.backend.{name}.get_backend", lambda: None)
    with pytest.raises(spc_hw.DeviceError, match="no libusb"):
        PyusbTransport(None, None)
