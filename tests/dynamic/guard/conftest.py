import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest
from guarded_site import Site


@pytest.fixture
def site():
    # Not under `tmp_path`, which is closed to other users and too long for sockets.
    top = Path(tempfile.mkdtemp(prefix="guard-test-", dir="/tmp")).resolve()
    top.chmod(0o755)
    yield Site(top)
    shutil.rmtree(top)


@pytest.fixture
def shared_memory_file():
    if not os.access("/dev/shm", os.W_OK):
        pytest.skip("needs /dev/shm")
    path = Path("/dev/shm", f"guard-test-{uuid.uuid4().hex}")
    path.write_text("old")
    yield path
    path.unlink()
