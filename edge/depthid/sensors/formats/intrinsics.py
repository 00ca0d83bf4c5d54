"""Other programs' files of intrinsics, as the keys of `camera.toml`. Each reader raises ValueError at a wrong one."""

import csv
import json
import re
from collections.abc import Mapping
from typing import Any

from depthid.sensors.formats.messages import as_value_error, optional_library

ENDINGS = (".json", ".yaml", ".yml")
# Open3D's; ROS's calibration file, or OpenCV's; a camera_info message as ROS 1 and ROS 2 print it.
_MATRIX_KEYS = ("intrinsic_matrix", "camera_matrix", "K", "k")
_MATRIX_KEY = re.compile(r"""\b(?:(?:intrinsic|camera)_matrix["']?\s*:|[Kk]["']?\s*:\s*(?:[\[{!*#]|- ))""")
_MAX_NESTING = 200  # brackets in a whole file; the YAML parser's time grows with the square of their depth
_VIEWER_KEYS = {"fx": "fx", "fy": "fy", "ppx": "cx", "ppy": "cy", "resolution x": "width", "resolution y": "height"}


def holds_camera_matrix(text: str) -> bool:
    return bool(_MATRIX_KEY.search(text))


def json_keys(text: str) -> dict[str, object]:
    return _keys_of(json.loads(text))


def yaml_keys(text: str, path: object) -> dict[str, object]:
    yaml = optional_library("yaml", path)
    # OpenCV opens with a directive that is not YAML, and a topic's echo repeats its message after each "---".
    documents = re.split(r"(?m)^(?:---|%YAML).*$", text.replace("\xa0", " "))
    first = next(filter(holds_camera_matrix, documents), "")
    if first.count("[") + first.count("{") > _MAX_NESTING:
        raise ValueError("it is nested too deeply")
    with as_value_error():
        return _keys_of(yaml.load(first, yaml.BaseLoader))  # which makes only text, lists and dictionaries


def matrix_keys(numbers: list[float]) -> dict[str, object]:
    """Open3D lists the matrix by columns and ROS by rows. Its zeros show which."""
    match numbers:
        case [fx, _, cx, 0, fy, cy, 0, 0, 1] | [fx, 0, 0, _, fy, 0, cx, cy, 1]:
            return {"fx": fx, "fy": fy, "cx": cx, "cy": cy}
    raise ValueError("its camera matrix is not the nine numbers fx, 0, cx, 0, fy, cy, 0, 0, 1")


def _keys_of(document: Any) -> dict[str, object]:
    if isinstance(document, Mapping):
        document = document.get("intrinsic", document)  # Open3D's camera parameters, which add a pose
    if not isinstance(document, Mapping) or not (names := [key for key in _MATRIX_KEYS if key in document]):
        raise ValueError("it has no intrinsic_matrix, camera_matrix or K")
    matrix = document[names[0]]
    rows = matrix.get("data") if isinstance(matrix, Mapping) else matrix
    try:
        if len(rows) not in (3, 9):  # type: ignore[arg-type]
            rows = []
        keys = matrix_keys([float(n) for row in rows or () for n in (row if isinstance(row, list) else [row])])
        if "depth_scale" in document:  # values a metre in Open3D's files, metres a value in librealsense's examples
            scale = float(document["depth_scale"])
            keys["depth_unit_m"] = 1 / scale if scale > 1 else scale
    except (TypeError, OverflowError) as error:
        raise ValueError("its camera matrix or depth_scale is not made of numbers") from error
    return keys | {side: document.get(side, document.get(f"image_{side}")) for side in ("width", "height")}


def viewer_rows(text: str) -> dict[str, str]:
    """The metadata of a RealSense Viewer's snapshot by lower-case name, also after a spreadsheet saved it."""
    parted = re.search(r"(?i)\b(?:fx|format)\b[\"' ]*([,;\t|])", text)
    delimiter = parted[1] if parted else ","
    rows: dict[str, str] = {}
    with as_value_error():
        for row in csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True):
            if len(cells := [" ".join(cell.split()) for cell in row if cell.strip()]) > 1:
                # Digits in the next cell may be the rest of a number with a decimal comma; any other text is a note.
                name, value = cells[0].lower(), " ".join([cells[1], *filter(str.isdigit, cells[2:3])])
                if name in _VIEWER_KEYS and rows.get(name, value) != value:
                    raise ValueError(f"it gives {cells[0]} twice")
                rows[name] = value
    return rows


def viewer_keys(text: str) -> dict[str, object]:
    rows = viewer_rows(text)
    keys: dict[str, object] = {"sensor": "realsense"}
    for name, key in _VIEWER_KEYS.items():
        if name not in rows:
            raise ValueError(f"it has no row for {name.capitalize()}")
        try:
            keys[key] = float(rows[name].replace(",", "."))
        except ValueError:
            raise ValueError(f"{name.capitalize()} is {rows[name][:30]!r}, which is not a number") from None
    return keys
