import subprocess
import sys

CHILD = """
import hashlib, numpy as np
from depthid.identity.models import Models
from depthid.identity.weigh import INPUTS
from depthid.service.memory import release_start_up_memory, resident_mb

network, inputs = Models.load().weighting, np.ones((4, INPUTS), np.float32)
digest = lambda: hashlib.sha256(network(inputs)).digest()
answer, before = digest(), resident_mb()
release_start_up_memory()
print(digest() == answer, before - resident_mb())
"""


def test_libraries_work_as_before_in_less_memory():
    same, freed_mb = subprocess.check_output([sys.executable, "-c", CHILD], text=True).split()
    assert same == "True"
    assert float(freed_mb) > 15
