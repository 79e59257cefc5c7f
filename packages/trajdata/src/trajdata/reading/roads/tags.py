"""What a road's ``highway`` and ``oneway`` tags mean, however a file spells them."""

import re

import numpy as np

from trajdata.arrays import Bools, Ints, Texts
from trajdata.network import ROAD_CLASSES

DRIVABLE = (*ROAD_CLASSES, *(f"{name}_link" for name in ROAD_CLASSES[:5]), "road", "service")
NOT_FOR_CARS = "ways that cars can't use"
# Outside OpenStreetMap's own files a class may be any word or code, so these are named instead.
_CLOSED = """footway cycleway steps path pedestrian bridleway track corridor platform elevator
    sidewalk busway bus_guideway raceway via_ferrata proposed planned construction abandoned"""
_FORWARD = {"yes", "y", "true", "t", "1", "1.0", "ft", "forward"}
_BACKWARD = {"-1", "-1.0", "reverse", "tf", "backward"}


def closed_to_cars(highway: Texts) -> Bools:
    """Whether each text names a way such as a footway, and no drivable one beside it."""

    def is_closed(text: str) -> bool:
        words = set(re.findall(r"\w+", re.sub(r"_grade\d", "", text.lower())))
        return words.isdisjoint(DRIVABLE) and not words.isdisjoint(_CLOSED.split())

    closed = set(filter(is_closed, set(highway)))
    return np.array([text in closed for text in highway], dtype=np.bool_)


def road_classes(highway: Texts) -> Ints:
    """The first class that each text names; unclassified if none."""
    names = re.compile("|".join(ROAD_CLASSES) + "|$")
    codes = {
        text: ROAD_CLASSES.index(names.findall(text.lower())[0] or "unclassified")
        for text in set(highway)
    }
    return np.array([codes[text] for text in highway], dtype=np.int64)


def allowed_directions(oneway: Texts) -> tuple[Bools, Bools]:
    """Whether each road can be driven as it is drawn, and against that."""
    words = [text.strip().lower() for text in oneway]
    if "b" in words:
        # Geofabrik's shapefiles say Both, From and To, so their T is not "true".
        words = [{"f": "yes", "t": "-1"}.get(word, word) for word in words]
    forward = np.array([word not in _BACKWARD for word in words], dtype=np.bool_)
    return forward, np.array([word not in _FORWARD for word in words], dtype=np.bool_)
