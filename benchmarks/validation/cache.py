"""Keeps other packages' slow results between runs. Nothing that gpurel computes is kept."""

import getpass
import tempfile
from functools import wraps
from inspect import getsource
from pathlib import Path

import joblib
import numpy as np

FOLDER = Path(tempfile.gettempdir()) / f"gpurel-validation-{getpass.getuser()}"


def on_disk(function):
    """Cache a function that returns a dict of arrays, by its source and its arguments' content."""

    @wraps(function)
    def cached(*args):
        path = FOLDER / f"{function.__name__}-{joblib.hash((getsource(function), args))}.npz"
        if not path.exists():
            arrays = function(*args)
            FOLDER.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as unfinished:
                np.savez(unfinished, **arrays)
            Path(unfinished.name).replace(path)
        with np.load(path) as stored:
            return dict(stored)

    return cached
