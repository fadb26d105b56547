"""Simulations as folders of files, made on demand or kept in the user's cache.

TensorFlow is imported only once a simulation has to run.
"""

import hashlib
import os
import shutil
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ..errors import InputError
from ..files import read_json, sha256, write_json
from ..progress import log
from .plan import Plan

# Raise this whenever a change to the solver alters its results, so that cached ones are not reused.
SOLVER_VERSION = 2
RESULTS = ("velocity.npz", "truth.npz", "forces.csv", "forces-from-rest.csv")
MANIFEST = "simulation.json"


def cached_simulation(plan: Plan) -> Path:
    """The folder of this simulation, which runs only if the cache has no sound copy."""
    described = plan.model_dump_json(exclude={"bodies": {"__all__": {"converted_from"}}})
    key = hashlib.sha256(f"{SOLVER_VERSION} {described}".encode()).hexdigest()[:20]
    cache = Path(os.environ.get("WAKELENS_CACHE") or user_cache_path("wakelens")).expanduser()
    folder = cache / "simulations" / key
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another process that is running the same simulation")
        lock.acquire()
    except OSError as error:
        raise InputError(f"cannot use the cache {cache}: {error.strerror}; set WAKELENS_CACHE") from None
    try:
        if not _is_intact(folder):
            if folder.exists():
                log.warning(f"The cached simulation in {folder} is damaged; running it again")
            shutil.rmtree(folder, ignore_errors=True)
            run_plan(plan, folder)
    finally:
        lock.release()
    return folder


def run_plan(plan: Plan, out: Path) -> None:
    """Each file appears whole or not at all, and the manifest last."""
    for name in RESULTS:
        if (out / name).exists():
            raise InputError(f"{out / name} exists already; choose another folder")
    from .recording import Recording

    recording = Recording(plan).run()
    recording.write(out)
    settings = plan.model_dump(mode="json", exclude_none=True)
    manifest = {"solver_version": SOLVER_VERSION, "settings": settings, "steps": len(recording.history)}
    write_json(out / MANIFEST, manifest | {"sha256": _checksums(out)})


def _is_intact(folder: Path) -> bool:
    try:
        return bool(read_json(folder / MANIFEST)["sha256"] == _checksums(folder))
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _checksums(folder: Path) -> dict[str, str]:
    return {name: sha256(folder / name) for name in RESULTS}
