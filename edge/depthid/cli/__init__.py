"""The command line."""

import os

# OpenBLAS would start a thread per core for matrices far too small to share out.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
