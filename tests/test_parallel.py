import os
import pickle

import pytest

from depthid.errors import DepthidError
from depthid.identity.enrolment.errors import KnownFaceError
from depthid.parallel import map_on_cores


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


def square_and_process(number):
    return number**2, os.getpid()


def test_results_keep_their_order_and_come_from_other_processes():
    squares, processes = zip(*map_on_cores(square_and_process, range(5)), strict=True)
    assert squares == (0, 1, 4, 9, 16)
    assert os.getpid() not in processes


def test_a_worker_that_dies_is_an_error_and_no_hang():
    with pytest.raises(DepthidError, match="was killed"):
        list(map_on_cores(os._exit, [1, 1]))


def test_an_error_crosses_between_processes_whole():
    error = KnownFaceError("a", "b", stored=False)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (KnownFaceError, str(error), vars(error))
