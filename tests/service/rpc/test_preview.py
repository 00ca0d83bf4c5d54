import msgspec
import numpy as np

from depthid.identity.gallery.model import stored
from depthid.sensors.frame import Frame, Intrinsics
from depthid.service.rpc.handlers.preview import Preview
from depthid.service.rpc.messages import CHUNK_BYTES, Captured, Picture, Wait
from tests.identity.gallery.galleries import view


def watching(values):
    preview = Preview(0)
    preview.preview(0)
    preview.observe(Frame.of_depth(values / 1000, Intrinsics(525, 525, 320, 320)), [], 1)
    return preview


def test_the_last_frame_before_a_pause_is_not_served_afterwards():
    preview = watching(np.full((480, 640), 900, np.uint16))
    assert preview.preview(1.1).shape == (240, 320)
    assert [preview.preview(now) for now in (7200, 7200.1)] == [Wait(), Wait()]


def test_a_picture_of_pure_noise_fits_one_message():
    picture = watching(np.random.default_rng(0).integers(300, 9000, (640, 640), np.uint16)).preview(1.1)
    assert isinstance(picture, Picture)
    assert CHUNK_BYTES / 3 < len(msgspec.msgpack.encode(picture)) <= CHUNK_BYTES


def test_captured_views_fit_one_message():
    def captured(surface_bytes):
        return Captured("models", [(bytes(1024), stored(view(bytes(surface_bytes))))] * 16, ()).fitted()

    assert [len(captured(size).views) for size in (5000, 9000)] == [16, 12]
