"""Stores and loads the predictor alone: no training state, and no code."""

import logging
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ..errors import InputError, WakelensError
from ..files import replacing
from ..models import Predictor
from ..runtime import computing, keras, tf

DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, TypeError, LookupError, OSError, RuntimeError)


def write_keras(predictor: Predictor, path: Path) -> None:
    if not all(np.isfinite(weight.numpy()).all() for weight in predictor.weights):
        raise WakelensError("the model's weights are not finite, so it was not saved")
    with replacing(path) as partial:
        predictor.save(partial)


def write_saved_model(predictor: Predictor, path: Path) -> None:
    """`serve` takes float64 coordinates, or float32 ones where their offsets are small enough."""
    serve = tf.function(lambda points: predictor.call(points), autograph=False)
    for dtype in ("float64", "float32"):
        serve.get_concrete_function(tf.TensorSpec([None, len(predictor.coordinates)], dtype, name="points"))
    archive = keras.export.ExportArchive()
    archive.track(predictor)
    archive.add_endpoint("serve", serve)
    logger = tf.get_logger()
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))  # or it would announce the temporary folder
    try:
        with replacing(path) as partial:
            archive.write_out(str(partial), verbose=False)
    finally:
        logger.setLevel(level)


def write_onnx(predictor: Predictor, path: Path) -> None:
    try:
        import tf2onnx
    except ImportError:
        raise WakelensError("ONNX export needs the `onnx` extra: pip install '.[onnx]' in a clone") from None
    signature = [tf.TensorSpec([None, len(predictor.coordinates)], "float64", name="points")]
    serve = tf.function(lambda points: {"fields": predictor.call(points)}, autograph=False)
    with replacing(path) as partial:
        tf2onnx.convert.from_function(serve, signature, opset=17, output_path=str(partial))


def saved_model_loads(path: Path) -> bool:
    try:
        return hasattr(tf.saved_model.load(str(path)), "serve")
    except Exception:  # each damaged file raises another type
        return False


@computing()
def load_keras(path: Path, remedy: str = "") -> Predictor:
    """Loads a `.keras` file. `remedy` ends the message if the file is damaged."""
    try:
        # Keras reads files of any other name as legacy HDF5 models, which can hold code.
        if path.suffix != ".keras" or not zipfile.is_zipfile(path):
            raise ValueError("not a Keras archive")
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise ValueError(f"{member} fails its checksum")
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        if not isinstance(model, Predictor):
            raise ValueError(f"it holds a {type(model).__name__}")
    except DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged or not a Wakelens model: {cause}{remedy}") from None
    return model


WRITERS = {"onnx": write_onnx, "keras": write_keras, "saved_model": write_saved_model}
