from depthid_tools.bench.soak import MIN_FRAMES, soak


def test_a_short_soak_survives_its_faults_and_neither_grows_nor_writes(demo):
    figures = dict(soak(demo, MIN_FRAMES).rows)
    assert figures["Frames"] == MIN_FRAMES
    assert figures["Events"] > 0
    assert figures["Highest growth on the way, MB"] < 2  # a leak of 3 KB a frame exceeds this
    assert figures["Bytes written to files after the first tenth"] == 0
