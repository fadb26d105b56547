"""A loss term that finds its own scale and gives less say to points that cannot be fitted."""

from collections.abc import Callable

from ..physics.fields import Residual, Tensor
from ..runtime import tf
from .loss_term import LossTerm
from .point_set import Batch, PointSet, state

SCALE_MEMORY = 0.99
DISTRUST = 30.0
CAUCHY_KNEE = 2.0  # scales


class RobustTerm(LossTerm):
    """The pseudo-Huber loss of r / s, where the scale s follows the geometric mean of the residuals r.

    Measuring each term against its own typical residual is what maximum likelihood does with unknown
    variances, so one set of weights suits flows whose residuals differ by orders of magnitude.
    The scale never falls below `floor()`. The loss turns from quadratic to linear at s, or at
    `quadratic_to` if that is larger.
    """

    def __init__(
        self,
        name: str,
        residual: Residual,
        points: PointSet,
        weight: float = 1.0,
        zonal: bool = False,
        floor: Callable[[], Tensor] = lambda: 1e-6,
        quadratic_to: float = 0.0,
    ) -> None:
        super().__init__(name, residual, points, weight, zonal)
        self.floor, self.quadratic_to = floor, quadratic_to

    def build_state(self) -> None:
        self.log_scale = state(self, "log_scale", dtype=self.dtype)

    def scale(self) -> Tensor:
        return tf.maximum(tf.exp(self.log_scale), self.floor())

    def floor_for_constraints(
        self, fluctuation: float, stiffness: float = 1.0, noise: float = 0.0
    ) -> Callable[[], Tensor]:
        """A floor for terms that a trivial field satisfies, given this data term and the size of its signal.

        Unchecked, such a term's scale falls to zero and its weight grows without bound. It is held above
        the data's scale times its `stiffness`, and far above that while more than the `noise` is unexplained.
        """

        def floor() -> Tensor:
            unexplained = tf.maximum(self.scale() - noise, 0)
            return stiffness * self.scale() * (1 + DISTRUST * unexplained / fluctuation)

        return floor

    def point_losses(self, residuals: Tensor) -> Tensor:
        return self.penalty(super().point_losses(residuals) / self.scale() ** 2)

    def penalty(self, squares: Tensor) -> Tensor:
        """Of squared residuals in units of the scale. It starts out equal to them."""
        knee = tf.maximum(1.0, self.quadratic_to / self.scale())
        return 2 * knee**2 * (tf.sqrt(1 + squares / knee**2) - 1)

    def effective_weight(self) -> float:
        return super().effective_weight() / float(self.scale()) ** 2

    def observe(self, batch: Batch, residuals: Tensor) -> None:
        super().observe(batch, residuals)
        typical = tf.reduce_sum(batch.fractions * tf.math.log(super().point_losses(residuals) + 1e-20)) / 2
        self.log_scale.assign(SCALE_MEMORY * self.log_scale + (1 - SCALE_MEMORY) * typical)


class CauchyTerm(RobustTerm):
    """A robust term in which a point's pull fades as its residual grows.

    Where a boundary layer is too thin to resolve, the momentum residual stays large. A pull that does not
    fade would be balanced by a false pressure gradient, which spreads through the whole field.
    """

    def penalty(self, squares: Tensor) -> Tensor:
        return CAUCHY_KNEE**2 * tf.math.log1p(squares / CAUCHY_KNEE**2)
