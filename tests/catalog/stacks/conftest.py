"""Runs small programs on the real libraries, and lints the same text.

The libraries are imported inside the tests, so that not even an import can reach the network.
"""

import os
import random
import socket
import sys
import warnings
from unittest import mock

import numpy as np
import pytest
from stack_programs import Program

# These releases of transformers, PEFT and Accelerate need Python 3.11.
collect_ignore_glob = ["test_*"] if sys.version_info < (3, 11) else []

_SWITCHES = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "KERAS_BACKEND": "jax",
    "CUDA_VISIBLE_DEVICES": "",
}


@pytest.fixture(autouse=True)
def refused(tmp_path):
    """Blocks the network, since a model's constructor may download. Lists what was refused."""
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise PermissionError("these tests have no network")

    def unless_local(name):
        real = getattr(socket.socket, name)

        def method(self, *arguments):
            is_network = self.family in (socket.AF_INET, socket.AF_INET6)
            return refuse(*arguments) if is_network else real(self, *arguments)

        return method

    methods = {name: unless_local(name) for name in ("connect", "connect_ex", "sendto")}
    homes = {name: str(tmp_path / "home") for name in ("HF_HOME", "KERAS_HOME", "TORCH_HOME")}
    with (
        mock.patch.multiple(socket.socket, **methods),
        mock.patch.multiple(socket, getaddrinfo=refuse, gethostbyname=refuse),
        mock.patch.dict(os.environ, _SWITCHES | homes),
    ):
        yield attempts
    # A library may have swallowed the error.
    assert attempts == []


@pytest.fixture(autouse=True)
def process_state(refused):
    """Puts back the seeds and switches that the libraries set."""
    import torch

    cudnn = torch.backends.cudnn
    before = random.getstate(), np.random.get_state(), torch.get_num_threads()
    flags = cudnn.deterministic, cudnn.benchmark
    torch.set_num_threads(1)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
    random.setstate(before[0])
    np.random.set_state(before[1])
    torch.set_num_threads(before[2])
    cudnn.deterministic, cudnn.benchmark = flags
    if torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(False)
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture
def program(project):
    return lambda *parts: Program(project, *parts)
