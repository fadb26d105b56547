"""The sections of a run's `metrics.json`. A figure that is not finite is stored as None."""

from typing import Any, TypedDict

Figures = dict[str, Any]


class Accuracy(TypedDict, total=False):
    """Errors against a truth: a flow's in per cent, a PDE's as fractions."""

    aMAE: float
    arRMSE: float
    MAE: Figures
    rRMSE: Figures
    spread_coverage: float
    relative_l2: float
    relative_l2_squared: float
    max_error: float
    by_field: dict[str, float]  # the relative L2 error of each field of a system
    outlet_r2: float
    reference_error: float


class Evidence(TypedDict, total=False):
    """What can be measured about a flow's model without a truth."""

    misfit: float  # over the velocity's fluctuations, as are `noise` and `held_out`
    noise: float
    held_out: dict[str, Figures]
    residual: float  # over the mean acceleration, as are the next two
    unsteadiness: float
    viscous_share: float
    vorticity_change: float
    clock_shown_by_body: bool
    pressure_rms: float
    cp_range: list[float]
    turbulent: bool  # it has stresses
    may_be_turbulent: bool  # it is a mean at a high Reynolds number, and has no stresses


class Forces(TypedDict):
    mean: Figures
    peak: Figures
    partial: Figures  # the mean loads on walls that are only partly in view
    propulsion: Figures
    control_volume_mean: Figures
    period: float | None
    periods: int  # the whole periods that the means cover
    in_view: float  # the share of the instants that have loads
    left_out: list[int]  # the bodies that the totals leave out
    unresolved: str | None  # why friction is left out, if it is
    outline_coverage: float | None
    stream: list[float]
    components: dict[str, Figures]  # for each load, its size and the reasons to doubt it


class Balance(TypedDict, total=False):
    """How the equation's term compares with the data and the conditions, at the end of training."""

    curvature: dict[str, float]  # of the loss, by term
    ratio: float | None  # the equation's curvature over the largest of the others
    advised_weight: float | None  # for `training.physics_weight`, if that is too large


class Judgement(TypedDict):
    level: str
    headline: str
    advice: str | None
    reasons: list[dict[str, str]]
    marks: dict[str, dict[str, str]]  # the level of each printed mean and peak


class Metrics(TypedDict, total=False):
    training: Figures
    usual: Figures  # the budget and the weight that the run would have had by default
    points: Figures
    zonal: Figures  # at the end of training, as are the `gradients`
    zonal_training: Figures  # over the whole training, and by stage
    gradients: Figures
    balance: Balance
    versions: dict[str, str]
    accuracy: Accuracy
    verdict: Judgement
    # A flow also has these:
    data: Figures
    reference: dict[str, float]
    pressure_reference: str
    evidence: Evidence
    estimated_error: dict[str, float]  # of the pressure and of each load, in per cent
    networks_alone: Accuracy  # of a case, before the pressure correction
    forces: Forces
    taps: Figures
    ensemble: Figures
    windows: list[list[float]]
    # A PDE also has these:
    problem: str
    fields: list[str]
    unknowns: dict[str, float]
    residual: Figures
    truth: Accuracy
