"""Networks, forward derivative propagation and the models that train them.

Importing this package registers with Keras every class that a `model.keras` can hold.
"""

from .network import Network
from .predictor import BlendedModel, FieldModel, Predictor

__all__ = ["BlendedModel", "FieldModel", "Network", "Predictor"]
