"""The options of every command that reads a SOURCE."""

import argparse

SOURCE_HELP = "kinect, realsense, a frame file, a recording or a folder"


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--camera",
        metavar="PROFILE",
        help="intrinsics for frames with no camera.toml: kinect-v1, kinect-v2, openni, or a camera file",
    )
    parser.add_argument(
        "--rotation",
        type=int,
        choices=(0, 90, 180, 270),
        default=0,
        help="the clockwise turn, in degrees, that makes the sensor's image upright",
    )
