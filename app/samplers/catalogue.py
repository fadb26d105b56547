"""From a sampler's settings to its callback."""

from . import adaptive
from .domain import Domain
from .settings import SamplerSettings

CLASSES: dict[str, type[adaptive.AdaptiveSampler]] = {
    "fixed": adaptive.AdaptiveSampler,
    "asm1": adaptive.ReferenceDraws,
    "asm2": adaptive.LargestResiduals,
    "asm3": adaptive.GridRefinement,
    "rad": adaptive.Redistribution,
    "rar-d": adaptive.CandidateDraws,
    "rad-slope": adaptive.SlopeRedistribution,
}


def make_sampler(
    settings: SamplerSettings, term: str, domain: Domain, reference_count: int, seed: int = 0
) -> adaptive.AdaptiveSampler:
    """The term's `PointSet` needs `spare=settings.spare_rows(steps)` and `adaptive=settings.adaptive`."""
    return CLASSES[settings.name](settings, term, domain, reference_count, seed)
