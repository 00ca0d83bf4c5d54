"""Writers of PGM streams."""

import subprocess

import numpy as np


def pgm(values, header=b"P5\n%d %d\n65535\n"):
    return header % values.shape[::-1] + values.astype(">u2").tobytes()


def flat(value, shape=(4, 6)):
    return pgm(np.full(shape, value))


def ffmpeg(folder, output="-", *, before=(), pixels="gray16be"):
    """Real ffmpeg, which sends a folder's PNG frames."""
    source = ["-framerate", "30", *before, "-pattern_type", "glob", "-i", f"{folder}/*.png"]
    sink = ["-f", "image2pipe", "-c:v", "pgm", "-pix_fmt", pixels, "-y", output]
    return subprocess.Popen(["ffmpeg", "-nostdin", "-v", "fatal", *source, *sink], stdout=subprocess.PIPE)
