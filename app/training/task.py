"""What a kind of job, such as a flow or a PDE, must say for the one pipeline to run it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

from ..arrays import Array
from ..diagnostics.metrics import Judgement, Metrics
from ..geometry import Space, Zones
from ..physics.fields import Residual
from ..samplers.domain import Domain
from .settings import RunSettings

if TYPE_CHECKING:
    from ..models import FieldModel, Predictor
    from .assembly import Training


@dataclass(frozen=True)
class Term:
    """One part of the loss. Its role decides how it is weighted and whether a sampler moves its points.

    A "data" term compares the model with measurements, an "equation" holds throughout the domain, and a
    "condition" holds on its edges.
    """

    name: str
    role: Literal["data", "equation", "condition"]
    residual: Residual
    points: Array
    known: Mapping[str, Array] | None = None
    batch: int | None = None  # None takes every point at every step
    weight: float = 1.0
    zonal: bool = False
    noise: float = 0.0  # of a data term, in the units of its residual, as is `signal`
    signal: float = 1.0
    stiffness: float = 1.0  # how much an error in the data's fields grows in this residual
    reference_count: int | None = None  # the points that an adaptive sampler starts from, if not all


@dataclass(frozen=True)
class Blueprint:
    """All that the assembly needs. `optimizer(factor)` gives the optimiser with a scaled step."""

    predictor: "FieldModel"
    terms: Sequence[Term]
    domain: Domain
    optimizer: Callable[[float], Any]
    callbacks: Sequence[Any] = ()
    stride: int = 50  # steps between callbacks: well under a few seconds' worth
    least_squares: bool = False
    robust: bool = False  # whether each term is measured against its own size
    zonal_balance: bool = False
    kept: dict[str, Array] = field(default_factory=dict)  # what callbacks set aside; checkpoints hold it
    most_steps: int = 0  # unless the settings state the steps; a callback may keep fewer `steps`


class SurfaceMesh(NamedTuple):
    vertices: Array
    faces: Array
    fields: Mapping[str, Array]  # at the vertices


class FieldSeries(NamedTuple):
    """Fields on a grid, computed a frame at a time. In each frame the first axis varies fastest."""

    axes: dict[str, Array]  # the times first
    frames: Iterable[Mapping[str, Array]]
    attributes: Mapping[str, Mapping[str, Any]]  # by variable, and under "" those of the whole
    surfaces: Iterable[SurfaceMesh] = ()  # the walls of a volume, at the same times


@dataclass
class Results:
    """What a stage of a task found. The pipeline stores each part under its name."""

    metrics: Metrics = field(default_factory=Metrics)
    arrays: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    fields: FieldSeries | None = None
    history: list[dict[str, float]] | None = None
    settings: RunSettings | None = None


class Store(Protocol):
    """Gives back the results of earlier stages."""

    def read_metrics(self) -> Metrics: ...
    def has(self, name: str) -> bool: ...
    def arrays(self, name: str) -> dict[str, Array]: ...
    def table(self, name: str) -> Any: ...
    def open_fields(self) -> Any: ...


class Task(ABC):
    """The methods are in the order of a run's stages. Only those with a model load TensorFlow."""

    Settings: ClassVar[type[RunSettings]]
    space: Space
    si_units = False

    def __init__(self, settings: Any, store: Store, **given: Any) -> None:
        """`given` is what a folder cannot hold: data in memory, or a user's own code."""
        self.settings, self.store, self.given = settings, store, given

    @cached_property
    def zones(self) -> Zones:
        return Zones(self.settings.zone, self.space.coordinates)

    @abstractmethod
    def prepare(self) -> Results:
        """Checks the input and settles the settings, so that wrong ones are refused before training."""

    def windows(self) -> list[tuple[Array, Results]]:
        """The span and the input of each time window, if the task is too long for one network."""
        return []

    def members(self) -> list[tuple[int, Results]]:
        """The seed and the input of each further member of an ensemble."""
        return []

    @abstractmethod
    def residuals(self) -> dict[str, Residual]:
        """The residual of each term, by its name."""

    @abstractmethod
    def blueprint(self) -> Blueprint:
        """The untrained predictor, and how to train it."""

    @abstractmethod
    def finish(self, training: "Training") -> tuple["Predictor", Results]:
        """The model to store, and whatever only the state at the end of training can tell."""

    @abstractmethod
    def results(self, model: "Predictor", members: Sequence["Predictor"]) -> Results:
        """All that follows from the stored model."""

    @abstractmethod
    def judge(self, metrics: Metrics) -> Judgement:
        """The verdict, which a truth file never enters."""

    @abstractmethod
    def page(self) -> Any:
        """The task's own part of the report, as a `report.page.Page`."""

    def predict(self, model: "Predictor", points: Array) -> dict[str, Array]:
        return {name: values.astype(model.dtype) for name, values in model.sample(points).items()}

    def dataset(self) -> Any:
        """The fields on a grid, as an xarray Dataset."""
        return self.store.open_fields()
