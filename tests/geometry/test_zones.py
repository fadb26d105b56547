import numpy as np
import pytest

from app.errors import InputError
from app.geometry import Body, Zone, Zones, default_zones

FOIL = Body(shape="ellipse", chord=1, thickness=0.125, heave={"amplitude": 0.16, "frequency": 1})


def test_the_first_match_wins_and_the_catch_all_takes_the_rest_wherever_it_stands():
    early = Zone(name="early", box={"t": (0, 1)})
    triangle = Zone(name="tri", polygon=[(0, 0), (2, 0), (0, 2)])
    points = [[0.5, 0.5, 0.5], [2, 0.5, 0.5], [2, 1.5, 1.5]]
    assert Zones([early, triangle]).names == ["early", "tri", "rest"]
    assert Zones([early, triangle]).label(points).tolist() == [0, 1, 2]
    assert Zones([Zone(name="other"), triangle, early]).label(points).tolist() == [1, 1, 0]


def test_boxes_take_any_inputs():
    zones = Zones([Zone(name="thin", box={"nu": (0, 0.1)})], inputs=("x", "nu"))
    assert zones.label([[5, 0.05], [0.05, 5]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([{"name": "a/b"}], "name"),
        ([{"name": "a", "box": {"x": [1, 0]}}], r"\[low, high\]"),
        ([{"name": "a", "box": {"z": [0, 1]}}], "unknown input 'z'"),
        ([{"name": "a", "box": {"x": [0, 1]}}, {"name": "a"}], "used twice"),
        ([{"name": "a"}, {"name": "b"}], "only one zone"),
    ],
)
def test_wrong_zones_are_refused(tables, message):
    with pytest.raises(InputError, match=message):
        Zones([Zone.parse(table, "") for table in tables])


def test_the_foil_gets_the_papers_zones():
    zones = Zones(default_zones([FOIL], (0, 2), [(-1, 3.5), (-1, 1)], (1.02, 0.01)))
    _, x, y = (points := np.random.default_rng(0).uniform((0, -1, -1), (2, 3.5, 1), (5000, 3))).T
    np.testing.assert_array_equal(zones.label(points), np.where(np.abs(y) > 0.5, 2, x > 1))


@pytest.mark.parametrize("heading", np.radians([0, 35, 90, 180, 250, 270]))
def test_the_wake_lies_downstream(heading):
    along = np.array([np.cos(heading), np.sin(heading)])
    body = Body(shape="circle", diameter=1, centre=(1, 1))
    zones = Zones(default_zones([body], (0, 1), [(-5, 7), (-5, 7)], 3 * along))
    assert zones.label([[0, *(1 + s * along)] for s in (0.6, 5, -5)]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("bodies", [[], [FOIL], [Body(FOIL.table.changed(centre=(-20, 0)))]])
@pytest.mark.parametrize("stream", [(0, 0), (1, 0), (-1, 1)])
def test_no_default_zone_is_empty(bodies, stream):
    zones = Zones(default_zones(bodies, (0, 1), [(-4, 4), (-3, 3)], stream))
    points = np.random.default_rng(0).uniform((0, -4, -3), (1, 4, 3), (2000, 3))
    assert np.bincount(zones.label(points), minlength=3).min() > 20
