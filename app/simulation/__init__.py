"""The immersed-boundary solver. Importing this package does not import TensorFlow."""
