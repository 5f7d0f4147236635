"""A cache of compiler output on disk, shared between test runs and between their workers."""

import hashlib
import os
import tempfile
from pathlib import Path


class CompileError(Exception):
    """A compiler refused a source. The message is its log."""


def cached(ingredients, suffix, make):
    """Return the file that ``make(path)`` writes, calling it only if these ingredients are new."""
    folder = Path(tempfile.gettempdir()) / f"gpurel-harness-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} holds programs to run but belongs to another user; set TMPDIR")
    path = folder / (hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32] + suffix)
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch) / path.name
            make(draft)
            draft.replace(path)  # atomic, so no other worker sees half a file
    return path
