"""From a sampler's settings to its callback."""

from .adaptive import (
    AdaptiveSampler,
    CandidateDraws,
    Fixed,
    GridRefinement,
    LargestResiduals,
    Redistribution,
    ReferenceDraws,
)
from .domain import Domain
from .settings import SamplerSettings

CLASSES: dict[str, type[AdaptiveSampler]] = {
    "fixed": Fixed,
    "asm1": ReferenceDraws,
    "asm2": LargestResiduals,
    "asm3": GridRefinement,
    "rad": Redistribution,
    "rar-d": CandidateDraws,
}


def make_sampler(
    settings: SamplerSettings, term: str, domain: Domain, reference_count: int, seed: int = 0
) -> AdaptiveSampler:
    """The term's `PointSet` needs `spare=settings.spare_rows(steps)` and `adaptive=settings.adaptive`."""
    return CLASSES[settings.name](settings, term, domain, reference_count, seed)
