"""The errors and notices that all readers of files share."""

import importlib
import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from depthid.errors import DepthidError

log = logging.getLogger(__name__)


def optional_library(module: str, needed_for: object) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = 'Install depthid with its "formats" extra (see docs/install.md).'
        raise DepthidError(f"{needed_for} needs a reader that is not installed ({error}). {advice}") from error


@contextmanager
def reporting_damage(path: object) -> Iterator[None]:
    """Turns what a decoder raises into one line that names the file."""
    try:
        yield
    except (ValueError, OverflowError, struct.error) as error:
        message = f"{path} is cut short, damaged or not a depth frame ({cause_of(error)}). Replace or remove it."
        raise DepthidError(message) from error


@contextmanager
def as_value_error() -> Iterator[None]:
    """Goes round another project's parser, which may raise anything at a damaged file."""
    try:
        yield
    except DepthidError:
        raise
    except Exception as error:
        raise ValueError(cause_of(error)) from error


def cause_of(error: Exception) -> str:
    return " ".join(str(error).split())[:160] or type(error).__name__


@lru_cache(maxsize=256)
def say_once(notice: str) -> None:
    log.warning("%s", notice)
