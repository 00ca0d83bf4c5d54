"""The options that several commands share."""

import argparse
from pathlib import Path

from depthid.cli.remote import load_remote
from depthid.service.mqtt.config import PASSWORD_VARIABLE, BrokerConfig

SOURCE_HELP = "kinect, realsense, a frame file, a recording, a folder, or PGM frames on - or a named pipe"
BROKER_FILE_FLAGS = ("password_file", "ca_file", "cert_file", "cert_key_file")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--camera",
        metavar="PROFILE",
        help="the frames' intrinsics, which win over any found with them: kinect-v1, kinect-v2, openni, or a camera "
        "file (TOML, Open3D's JSON or ROS's YAML)",
    )
    parser.add_argument(
        "--rotation",
        type=int,
        choices=(0, 90, 180, 270),
        default=0,
        help="the clockwise turn, in degrees, that makes the sensor's image upright",
    )


def add_mirrored_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mirrored",
        action="store_true",
        help="the frames have left and right swapped, as from OpenNI2 or libfreenect2",
    )


def add_broker_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("broker")
    group.add_argument(
        "--broker", metavar="URL", help="mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS; also ws:// and wss://"
    )
    group.add_argument("--username", metavar="NAME")
    group.add_argument("--password-file", metavar="FILE", help=f"or set {PASSWORD_VARIABLE}")
    group.add_argument("--ca-file", metavar="FILE", help="the authority that signed the broker's certificate")
    group.add_argument("--cert-file", metavar="FILE", help="a client certificate")
    group.add_argument("--cert-key-file", metavar="FILE", help="its private key")


def broker_from(args: argparse.Namespace) -> BrokerConfig | None:
    """The broker that the options of `add_broker_options` name, if any."""
    login = {flag: getattr(args, flag) for flag in ("username", *BROKER_FILE_FLAGS)}
    return BrokerConfig.at(args.broker, **login) if args.broker else None


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="the settings file")
    parser.add_argument("--source", help=f"{SOURCE_HELP} (default: kinect)")
    parser.add_argument("--gallery", metavar="FILE", help="read again whenever it changes; need not exist yet")
    parser.add_argument("--device", metavar="NAME", help="topics go under depthid/NAME (default: the host's name)")
    parser.add_argument("--key", metavar="FILE", help="from `depthid keygen`; without one, no laptop can enrol or push")
    add_source_options(parser)
    add_mirrored_option(parser)
    parser.set_defaults(rotation=None, mirrored=None)
    add_broker_options(parser)


def add_gallery_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gallery", type=Path, metavar="FILE", help="default: that of the paired boards")


def add_board_options(parser: argparse.ArgumentParser) -> None:
    add_gallery_option(parser)
    parser.add_argument("--device", metavar="NAME", help="the board; may be left out if only one is paired")
    parser.add_argument("--key", type=Path, metavar="FILE", help="its key, if it is not paired")
    add_broker_options(parser)


def gallery_from(args: argparse.Namespace) -> Path:
    return args.gallery or load_remote().gallery_path(None)
