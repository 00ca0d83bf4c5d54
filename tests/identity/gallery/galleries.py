"""Made-up people, for tests in which no face is ever compared."""

import secrets
from types import SimpleNamespace

import numpy as np

from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import write_gallery
from depthid.identity.people import CODE_LENGTH, REGIONS, Member, Person, View

MODELS = SimpleNamespace(fingerprint="made-up")


def view(surface=None):
    codes = np.frombuffer(secrets.token_bytes(REGIONS * CODE_LENGTH), np.int8).reshape(REGIONS, CODE_LENGTH)
    return View(codes, surface or secrets.token_bytes(64), 10.5, -3.0, 1.0, 0.7, 0.0012, "kinect-v1")


def person(name, views=2, *, never_name=False, surface=None):
    return Person(Member(secrets.token_hex(8), name, never_name), tuple(view(surface) for _ in range(views)))


def gallery_of(*names, models=MODELS.fingerprint, **options):
    return Gallery(models).with_people(person(name, **options) for name in names)


def saved(path, gallery):
    write_gallery(path, gallery)
    return path


def names(gallery):
    return sorted(person.member.name for person in gallery.people)
