"""A hash of all that numba compiles into a function: its code, the functions it calls and the constants they read.

numba freezes a global's value into the machine code, wherever that value was defined or worked out. So the values
are hashed, and not the files: comments, other code and a file's place in the package change nothing.
"""

import hashlib
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(function: Callable[..., Any]) -> str:
    digest = hashlib.sha256()
    for piece in _pieces(function, (), set()):
        digest.update(repr(piece).encode())
    return digest.hexdigest()[:16]


def _pieces(value: object, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """`names` are those that the enclosing function uses, so any of them may be an attribute of a module."""
    if isinstance(value, FunctionType):
        yield value.__name__
        if value not in seen:
            seen.add(value)
            names = _names_in(value.__code__)
            enclosed = tuple(cell.cell_contents for cell in value.__closure__ or ())
            yield from _pieces((value.__code__, value.__defaults__, enclosed), names, seen)
            yield from _members(value.__globals__, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_argcount
        yield from _pieces(value.co_consts, names, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__.rpartition(".")[2]
        # numpy adds members as they are first used, and a library's version stands for its content.
        if value.__name__.partition(".")[0] == "depthid" and (value, names) not in seen:
            seen.add((value, names))
            yield from _members(vars(value), names, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for item in value:
            yield from _pieces(item, names, seen)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, type):  # an enumeration's members are constants too
        yield value.__name__, getattr(value, "__members__", None)
    elif callable(value):
        yield getattr(value, "__name__", None)
    else:
        yield value


def _members(scope: dict[str, Any], names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    for name in names:
        if name in scope:
            yield name
            yield from _pieces(scope[name], names, seen)


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant))
    return (*code.co_names, *inner)
