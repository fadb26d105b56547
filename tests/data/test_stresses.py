"""Reynolds stresses and uncertainties are read under any program's names, and impossible ones are named."""

import numpy as np
import pytest

from app.data import DataSettings
from app.data.reading import read_observations
from app.errors import InputError

PLANAR = ("uu", "vv", "uv")
# Each header is followed by a row of 1, 2, 3..., and the values that are read from it.
VENDORS = {
    "plain": ("x,y,u,v,uu,vv,uv", {"uu": 5, "vv": 6, "uv": 7}),
    "primes": ("x,y,U,V,<u'u'>,<v'v'>,<u'v'>", {"uu": 5, "vv": 6, "uv": 7}),
    "negated shear": ("x,y,u,v,u'u',v'v',-u'v'", {"uu": 5, "vv": 6, "uv": -7}),
    "rms": ("x,y,u,v,u_rms,v_rms,uv", {"uu": 25, "vv": 36, "uv": 7}),
    "scaled": ("x/c,y/c,u/Uinf,v/Uinf,uu/Uinf^2,vv/Uinf^2,uv/Uinf^2", {"uu": 5, "vv": 6, "uv": 7}),
    "stereo": (
        "x,y,u,v,w,uu,vv,ww,uv,uw,vw",
        {"uu": 6, "vv": 7, "uv": 9, "w": 5, "ww": 8, "uw": 10, "vw": 11},
    ),
    "errors": (
        "X [m],Y [m],U [m/s],V [m/s],e_U [m/s],e_V [m/s],Ruu [m^2/s^2],Rvv [m^2/s^2],Ruv [m^2/s^2]",
        {"uu": 7, "vv": 8, "uv": 9, "sigma_u": 5, "sigma_v": 6},
    ),
    "DaVis": (
        "x [mm],y [mm],Velocity u [m/s],Velocity v [m/s],Velocity |V| [m/s],Reynolds stress Rxx [(m/s)^2],"
        "Reynolds stress Rxy [(m/s)^2],Reynolds stress Ryy [(m/s)^2],Standard deviation Vx [m/s],"
        "Standard deviation Vy [m/s],Uncertainty V [m/s],Uncertainty Vx [m/s],Uncertainty Vy [m/s]",
        {"uu": 6, "vv": 8, "uv": 7, "sigma_u": 12, "sigma_v": 13},
    ),
    "Dantec": (
        "x (mm)[mm],y (mm)[mm],U[m/s],V[m/s],Std dev (U)[m/s],Std dev (V)[m/s],Covar (U, V)",
        {"uu": 25, "vv": 36, "uv": 7},
    ),
    "means and deviations": (
        "X mm,Y mm,U Mean m/s,V Mean m/s,U Std Dev m/s,V Std Dev m/s,Reynolds Stress UV m^2/s^2",
        {"uu": 25, "vv": 36, "uv": 7},
    ),
    "Fluent LES": (
        "x-coordinate,y-coordinate,mean-x-velocity,mean-y-velocity,x-velocity,y-velocity,"
        "rmse-x-velocity,rmse-y-velocity,resolved-uv-stress",
        {"uu": 49, "vv": 64, "uv": 9},
    ),
    "Fluent RSM": (
        "x-coordinate,y-coordinate,x-velocity,y-velocity,uu-reynolds-stress,vv-reynolds-stress,"
        "uv-reynolds-stress",
        {"uu": 5, "vv": 6, "uv": 7},
    ),
    "CFX": (
        "X [ m ],Y [ m ],Velocity u.Trnavg [ m s^-1 ],Velocity v.Trnavg [ m s^-1 ],"
        + ",".join(f"Statistical Reynolds Stress {name} [ m^2 s^-2 ]" for name in PLANAR),
        {"uu": 5, "vv": 6, "uv": 7},
    ),
    "ParaView": (
        "Points_0,Points_1,UMean_0,UMean_1," + ",".join(f"UPrime2Mean_{index}" for index in range(6)),
        {"uu": 5, "vv": 6, "uv": 8, "ww": 7, "uw": 10, "vw": 9},
    ),
    "OpenFOAM": (
        "x,y,UMean_0,UMean_1," + ",".join(f"UPrime2Mean_{index}" for index in range(6)),
        {"uu": 5, "vv": 8, "uv": 6, "ww": 10, "uw": 7, "vw": 9},
    ),
    "millimetres": (
        "x [mm],y [mm],u [m/s],v [m/s],uu [mm2/s2],vv [cm^2/s^2],uv [m2 s-2],sigma_u [mm/s],sigma_v [mm/s]",
        {"uu": 5e-6, "vv": 6e-4, "uv": 7, "sigma_u": 8e-3, "sigma_v": 9e-3},
    ),
}


@pytest.fixture
def read(write):
    def read_row(header, **settings):
        row = ",".join(map(str, range(1, header.replace(", ", "").count(",") + 2)))
        path = write("mean.csv", f"{header}\n{row}\n")
        return read_observations(path, DataSettings(**{"steady": True} | settings))

    return read_row


def further(data):
    return dict(zip(data.names[2:], data.values[0, 2:], strict=True))


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_programs_names(read, vendor):
    header, expected = VENDORS[vendor]
    data = read(header)
    assert data.velocity.tolist() == [[3, 4]]
    assert set(data.names[2:]) == set(expected) and further(data) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "sign"),
    [({"y_down": True}, -1), ({"flip_v": True}, -1), ({"y_down": True, "flip_v": True}, 1)],
)
def test_a_mirror_turns_the_stresses_that_hold_v_once(read, settings, sign):
    data = read("x,y,u,v,uu,vv,uv,uw,vw,sigma_u,sigma_v", **settings)
    assert data.values[0].tolist() == [3, 4 * sign, 5, 6, 7 * sign, 8, 9 * sign, 10, 11]


def test_stresses_in_pixels_take_the_square_of_the_calibration(read):
    data = read("x,y,u,v,uu,vv,uv", pixel_size=1e-3, pulse_separation=1e-4)
    assert data.values[0] == pytest.approx([30, 40, 500, 600, 700])


def test_stresses_follow_the_velocity_into_another_plane(read):
    data = read("x,z,u,w,uu,vv,ww,uv,uw,vw", columns={"y": "z", "v": "w"})
    assert further(data) == {"uu": 5, "vv": 7, "uv": 9, "ww": 6, "uw": 8, "vw": 10}


def test_the_settings_name_columns_that_hold_rms_values(read):
    assert further(read("x,y,u,v,uu,vv,uv", columns={"u_rms": "uu", "v_rms": "vv"})) == {
        "uu": 25,
        "vv": 36,
        "uv": 7,
    }


def test_a_vector_without_stresses_is_kept(write):
    path = write("mean.csv", "x,y,u,v,uu,vv,uv\n0,0,1,2,,,\n1,0,1,2,-9999,-9999,-9999\n0,1,1,2,3,4,1\n")
    data = read_observations(path, DataSettings(steady=True))
    np.testing.assert_array_equal(data["uu"], [np.nan, np.nan, 3])


@pytest.mark.parametrize(
    ("header", "settings", "advice"),
    [
        ("x,y,u,v,uu,vv,uv", {"steady": False}, "data.steady = true"),
        ("x,y,u,v,u_rms,v_rms", {}, "there is no uv beside 'u_rms', 'v_rms'"),
    ],
)
def test_stresses_that_cannot_be_used_draw_a_warning(read, header, settings, advice):
    data = read(header, **settings)
    (finding,) = data.provenance.findings
    assert data.names == ("u", "v") and finding.level == "warning" and advice in finding.message
    assert not read(header, use_stresses=False, **settings).provenance.findings


def test_uncertainties_are_used_only_in_pairs(read, write):
    alone = read("x,y,u,v,Uncertainty V")
    assert alone.names == ("u", "v") and "'Uncertainty V' is left out" in alone.provenance.findings[0].message
    path = write("mean.csv", "x,y,u,v,sigma_u,sigma_v\n0,0,1,2,3,\n")
    assert read_observations(path).names == ("u", "v")


def test_an_uncertainty_of_zero_is_unknown(write):
    data = read_observations(write("a.csv", "x,y,u,v,e_u,e_v\n0,0,1,2,3,4\n1,0,1,2,0,-1\n"))
    np.testing.assert_array_equal(data.values[:, 2:], [[3, 4], [np.nan, np.nan]])


def test_phase_averages_keep_their_stresses(read):
    assert read("x,y,u,v,uu,vv,uv,t", steady=False, period=1.0).names == ("u", "v", *PLANAR)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("x,y,u,v,uu [m/s],vv [m/s],uv [m2/s2]", "holds RMS values"),
        ("x,y,u,v,uu [Pa],vv [Pa],uv [Pa]", "divided by the density"),
        ("x,y,u,v,rho*uu,rho*vv,rho*uv", "times a density"),
        ("x,y,u,v,uu/U^2,vv/U^2,uv/U^2", "is not scaled as 'u' is"),
    ],
)
def test_stresses_in_other_units_are_refused_by_name(read, header, cause):
    with pytest.raises(InputError, match=cause):
        read(header)


@pytest.fixture(params=[0.5, 40], ids=["slow", "fast"])
def layer(request):
    """A mixing layer with 5% noise in its stresses. By its speed, RMS values are larger or smaller."""
    speed, rng = request.param, np.random.default_rng(0)
    x, y = np.meshgrid(np.linspace(0, 4, 50), np.linspace(-3, 3, 60))
    shape = speed**2 / np.cosh(y) ** 2
    stresses = {"uu": 0.03 * shape, "vv": 0.02 * shape, "uv": -0.011 * shape}
    noisy = {name: one + rng.normal(0, 0.05 * np.abs(one).max(), x.shape) for name, one in stresses.items()}
    return {"x": x, "y": y, "u": speed * (1 + np.tanh(y) / 2), "v": 0 * x} | noisy


def test_noise_in_the_stresses_passes(layer, assess):
    assert assess(layer, steady=True).level == "ok"


@pytest.mark.parametrize(
    ("change", "level", "cause"),
    [
        (lambda f: {"uu": -f["uu"]}, "refused", "negative"),
        (lambda f: {"vv": np.where(f["x"] + f["y"] == 7, -(f["u"] ** 2), f["vv"])}, "warning", "negative"),
        (lambda f: {name: np.sqrt(np.abs(f[name])) for name in ("uu", "vv")}, "refused", "RMS values"),
        (lambda f: {"uv": 1000 * f["uv"]}, "refused", "exceeds sqrt(uu vv)"),
        (lambda f: {name: 1e6 * f[name] for name in PLANAR}, "refused", "the stresses' unit"),
        (lambda f: {"uv": -f["uv"]}, "warning", "sign of the mean shear"),
    ],
    ids=["negative", "one negative", "rms", "large shear", "unit", "sign"],
)
def test_impossible_stresses_are_named(layer, assess, change, level, cause):
    (finding,) = (one for one in assess(layer | change(layer), steady=True).findings if one.level != "ok")
    assert (finding.name, finding.level) == ("stresses", level) and cause in finding.message
