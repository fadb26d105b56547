import numpy as np
import pytest

from app.data import DataSettings
from app.data.reading import read_observations
from app.errors import InputError

HEADER = '# a comment\nTITLE = "ZONE I=9"\nVARIABLES = "x"\n"y" "u"\n"v"\n'
POINT = "0 0 1 5\n1 0 2 5\n0 1 3 5\n1 1 4 6\n"
BLOCK = "0 1 0 1 0 0\n1 1 1 2 3 4\n3*5 6\n"
VELOCITY = [[1, 5], [2, 5], [3, 5], [4, 6]]


@pytest.mark.parametrize(
    "zone",
    [
        "ZONE I=2, J=2, F=POINT\n" + POINT,
        'zone t="a"\n i=2, j=2, k=1\n datapacking=block\n DT=(SINGLE SINGLE SINGLE SINGLE)\n' + BLOCK,
        "ZONE I=2 J=2\n" + BLOCK,
        "ZONE\n" + POINT,
        "ZONE N=4, E=1, F=FEPOINT, ET=QUADRILATERAL\n" + POINT + "1 2 4 3\n",
        "ZONE I=2, F=POINT\n0 0 1 5\n1 0 2 5\nZONE I=2, F=POINT\n0 1 3 5\n1 1 4 6\n",
        "ZONE I=2, J=2, F=POINT\n" + POINT + 'TEXT X=1, Y=1, T="note"\n',
    ],
)
def test_packings_read_alike(write, zone):
    observations = read_observations(write("a.dat", HEADER + zone))
    assert observations.points.tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1]]
    assert observations.velocity.tolist() == VELOCITY


def test_zones_are_frames_with_their_times_and_shared_coordinates(write):
    first = "ZONE I=2, J=2, F=POINT, SOLUTIONTIME=0.5\n" + POINT
    second = "ZONE I=2, J=2, F=BLOCK, SOLUTIONTIME=0.75, VARSHARELIST=([1-2]=1)\n4*7 4*8\n"
    observations = read_observations(write("a.dat", HEADER + first + second))
    assert observations.times.tolist() == [0.5, 0.75]
    assert observations.points[-1].tolist() == [0.75, 1, 1] and observations.velocity[-1].tolist() == [7, 8]


def test_zones_without_times_need_the_interval(write):
    path = write("a.dat", HEADER + 3 * ("ZONE I=2, J=2, F=POINT\n" + POINT))
    with pytest.raises(InputError, match="frame_interval"):
        read_observations(path)
    assert read_observations(path, DataSettings(frame_interval=2)).times.tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("zone", "cause"),
    [
        ("ZONE I=2, J=3, F=POINT\n" + POINT, "needs 24 numbers but has 16"),
        ("ZONE I=999999, J=999999\n" + POINT, "exceed the limit"),
        ("ZONE I=2, J=2, F=BLOCK\n999999999*1\n", "repeats more"),
        ("ZONE I=2, J=2, VARLOCATION=([3-4]=CELLCENTERED)\n" + BLOCK, "needs 10 numbers"),
        ("ZONE I=2, J=2\n", "no numbers"),
    ],
)
def test_wrong_zones_are_refused(write, zone, cause):
    with pytest.raises(InputError, match=rf"a\.dat: .*{cause}"):
        read_observations(write("a.dat", HEADER + zone))


def test_pivlab_marks_missing_vectors_and_states_units_in_comments(write):
    header = "# PIVlab, TECPLOT output\n# conversion factor xy (px -> m): 1, uv (px/frame -> m/s): 2\n"
    rows = "".join(f"{row} {int(index == 0)}\n" for index, row in enumerate(POINT.splitlines()))
    observations = read_observations(write("a.dat", header + HEADER + '"isNaN"\nZONE I=2, J=2\n' + rows))
    np.testing.assert_array_equal(observations.velocity, VELOCITY[1:])
    assert observations.provenance.si_units and [
        finding.name for finding in observations.provenance.findings
    ] == ["y_axis"]


FIRST = "ZONE I=2, J=2, F=POINT, SOLUTIONTIME=1, STRANDID=1\n" + POINT
SECOND = "ZONE I=2, J=2, F=POINT, SOLUTIONTIME=1.5, STRANDID=1"
OUTLINE = "\n5 5 0 0\n6 5 0 0\n"


@pytest.mark.parametrize(
    "rest",
    [
        SECOND + " D=(1,2)\n1 5\n2 5\n3 5\n4 6\n",
        SECOND + " VARSHARELIST=([1-4])\n",
        SECOND + " VARSHARELIST=([1-4])\nZONE I=2, STRANDID=0, SOLUTIONTIME=0" + OUTLINE,
        SECOND + "\n" + POINT + "ZONE I=2, F=POINT" + OUTLINE,
        SECOND + "\n" + POINT + "ZONE I=2, SOLUTIONTIME=1, F=POINT, PASSIVEVARLIST=[3-4]\n5 5\n6 5\n",
        SECOND + "\n" + POINT + 'VARAUXDATA 3 Note="a"\nCUSTOMLABELS "a", "b"\n',
        SECOND + "\n" + POINT + "GEOMETRY X=0, Y=0, T=LINE, ZN=1\n1\n2\n0 0\n1 1\n",
        SECOND + ' T="a \\"ZONE I=7\\" b"\nAUXDATA I="7"\n' + POINT,
        SECOND.replace("1.5", "1,5") + "\n" + POINT,
        'ZONE I=2, J=2, F=POINT\nAUXDATA Common.Time="1.5"\n' + POINT,
        "VARIABLES = u v x y\n" + SECOND + "\n1 5 0 0\n2 5 1 0\n3 5 0 1\n4 6 1 1\n",
    ],
)
def test_other_records_and_zones_leave_the_frames_as_they_are(write, rest):
    observations = read_observations(write("a.dat", HEADER + FIRST + rest))
    assert observations.points.tolist() == [[t, x, y] for t in (1, 1.5) for y in (0, 1) for x in (0, 1)]
    assert observations.velocity.tolist() == 2 * VELOCITY


@pytest.mark.parametrize(
    ("parameter", "values"), [("VARLOCATION=([5]=CELLCENTERED)", "9\n"), ("PASSIVEVARLIST=[5]", "")]
)
def test_an_unused_variable_may_be_cell_centred_or_passive(write, parameter, values):
    path = write("a.dat", f'{HEADER}"k"\nZONE I=2, J=2, DATAPACKING=BLOCK, {parameter}\n{BLOCK}{values}')
    assert read_observations(path).velocity.tolist() == VELOCITY


@pytest.mark.parametrize(
    ("size", "cells"), [("I=3, J=2", ""), ("N=6, E=2, ZONETYPE=FEQUADRILATERAL", "1 2 5 4\n2 3 6 5\n")]
)
def test_cell_centred_velocities_lie_at_the_centres(write, size, cells):
    zone = f"ZONE {size}, VARLOCATION=([3,4]=CELLCENTERED)\n0 1 3 0 1 3\n0 0 0 2 2 2\n1 2\n3 4\n{cells}"
    observations = read_observations(write("a.dat", HEADER + zone))
    assert observations.points.tolist() == [[0, 0.5, 1], [0, 2, 1]]
    assert observations.velocity.tolist() == [[1, 3], [2, 4]]


def test_units_in_auxiliary_data_are_used(write):
    units = 'VARAUXDATA 1 Units="mm"\nVARAUXDATA 3 Units="cm/s"\n'
    observations = read_observations(write("a.dat", HEADER + FIRST + units))
    np.testing.assert_allclose(observations.points[-1], [1, 1e-3, 1e-3])
    np.testing.assert_allclose(observations.velocity[-1], [0.04, 0.06])


def test_an_uncalibrated_pivlab_export_is_in_pixels(write):
    header = "# PIVlab, TECPLOT output\n# x [px] y [px] u [px/frame] v [px/frame]\n"
    path = write("a.dat", header + HEADER + "ZONE I=2, J=2, F=POINT\n" + POINT)
    with pytest.raises(InputError, match="pixel_size"):
        read_observations(path)
    observations = read_observations(path, DataSettings(pixel_size=0.5, pulse_separation=0.25))
    assert observations.points[-1].tolist() == [0, 0.5, 0.5] and observations.velocity[-1].tolist() == [8, 12]
