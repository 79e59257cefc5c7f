import numpy as np
import pytest

import trajdata


@pytest.fixture(scope="session")
def city():
    return trajdata.generate_city(300, size_m=2_500, trip_m=2_500)


@pytest.fixture(scope="session")
def roads_from():
    """Builds a network from lines in metres. Ends that coincide are one node."""

    def build(lines, *, two_way=False):
        lines = [np.array(line, dtype=float) for line in lines]
        if two_way:
            lines += [line[::-1] for line in lines]
        ends = np.array([line[[0, -1]] for line in lines]).reshape(-1, 2)
        nodes = np.unique(ends, axis=0, return_inverse=True)[1].reshape(-1, 2)
        lon, lat = trajdata.Projection(10, 50).to_degrees(np.concatenate(lines))
        return trajdata.RoadNetwork(
            edge_ids=np.arange(len(lines)).astype(str).astype(object),
            source=nodes[:, 0],
            target=nodes[:, 1],
            lon=lon,
            lat=lat,
            offsets=trajdata.ragged.offsets_of([len(line) for line in lines]),
            road_class=np.zeros(len(lines), dtype=np.int64),
        )

    return build


@pytest.fixture(scope="session")
def trips_from():
    """Builds trips from tracks in the metres of ``roads_from``."""

    def build(*tracks, interval_s=15):
        xy = np.concatenate([np.reshape(track, (-1, 2)) for track in tracks]).astype(float)
        lon, lat = trajdata.Projection(10, 50).to_degrees(xy)
        offsets = trajdata.ragged.offsets_of([len(track) for track in tracks])
        return trajdata.Trajectories(
            lon=lon,
            lat=lat,
            time=trajdata.ragged.positions(offsets) * float(interval_s),
            offsets=offsets,
            trip_ids=np.arange(len(tracks)).astype(str).astype(object),
        )

    return build


@pytest.fixture(scope="session")
def tangle(roads_from):
    """Builds a random network in two pieces, with loops, parallel edges and dead ends."""

    def build(seed):
        rng = np.random.default_rng(seed)
        lines = []
        for shift in (0, 700):
            nodes = rng.uniform(0, 600, (20, 2)) + shift
            for a, b in nodes[rng.integers(20, size=(45, 2))]:
                bends = (a + b) / 2 + rng.normal(0, 40, (rng.integers(1, 4), 2))
                lines.append(np.vstack([a, bends, b]))
        return roads_from(lines + [line[::-1] for line in lines[::4]])

    return build


@pytest.fixture
def saved(tmp_path):
    """Writes text to a file, exactly, and gives its path."""

    def save(text, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save
