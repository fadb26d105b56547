"""Runs a script in a process of its own, which is forked from one that has only imported Keras.

That spares each script the five seconds of TensorFlow's import. It still imports Wakelens for itself.
"""

import multiprocessing
import os
import sys

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tensorflow", "keras"])


def forked(script, *arguments, cwd, errors):
    """Starts the process as `python -c` would, with its standard error in the file `errors`."""
    process = CONTEXT.Process(target=_run, args=(script, arguments, cwd, errors), daemon=True)
    process.start()
    return process


def _run(script, arguments, cwd, errors):
    with errors.open("w") as file:
        os.dup2(file.fileno(), 2)
    os.chdir(cwd)
    sys.path.insert(0, str(cwd))
    sys.argv = ["-c", *map(str, arguments)]
    exec(script, {"__name__": "__main__"})
