import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.identity.encode import Encoder
from depthid.identity.index import CodeIndex
from depthid.identity.surface_format import pack, unpack
from depthid.identity.weigh import score


def test_a_surface_comes_back_from_a_few_kilobytes(faces):
    surface = faces["ada"][0].surface
    data = pack(surface)
    assert len(data) < 5000
    assert unpack(data).height == pytest.approx(surface.height, abs=7e-5)
    assert np.array_equal(unpack(data).mask, surface.mask)


@given(st.integers(0, 3000), st.binary(max_size=30), st.booleans())
def test_damage_gives_an_error_or_a_whole_surface(faces, at, junk, cut):
    data = pack(faces["ada"][0].surface)
    with contextlib.suppress(DepthidError):
        assert np.isfinite(unpack(data[:at] + junk + (b"" if cut else data[at + len(junk) :])).height).all()


def test_a_truncated_surface_is_refused(faces):
    with pytest.raises(DepthidError, match="cannot be read"):
        unpack(pack(faces["ada"][0].surface)[:900])


def test_a_renewed_view_matches_as_well_as_the_first(models, faces):
    encoder = Encoder(models)
    view = encoder.view(faces["ben"][0])
    code_index = CodeIndex(np.array([view.codes, encoder.renew(view).codes]), np.arange(3, dtype=np.int32))
    first, renewed = score(models.weighting, encoder.encode(faces["ben"][10]), code_index)
    assert renewed > 0.75 * first > 5
