"""Writing a file whole or not at all."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from chalkgrad.nn import MLP


@contextlib.contextmanager
def as_an_ordinary_user():
    """Root may write to any file."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    if is_root:
        os.seteuid(65534)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)


def test_a_read_only_file_is_not_replaced():
    with as_an_ordinary_user(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "net.json")
        MLP(1, [1], seed=0).save(path)
        saved = path.read_bytes()
        path.chmod(0o444)
        with pytest.raises(PermissionError, match="cannot write"):
            MLP(1, [1], seed=1).save(path)
        assert (path.read_bytes(), os.listdir(folder)) == (saved, ["net.json"])
