"""Verdicts on seeds and hand-written dropout, all from one run."""

import pytest
from flagged import Project, flag

MAIN = """
    import random
    import time
    from random import choice

    import numpy as np
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, Dataset


    class Noisy(Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return «in_worker|np.random.rand()»


    class Thin(nn.Module):
        def forward(self, x):
            return x * («mask|torch.rand_like(x)» > 0.5)


    class ThinInPlace(nn.Module):
        def forward(self, x):
            return x * «train_only|x.new_empty(x.shape).bernoulli_(0.5)»


    early = «early|nn.Linear(2, 2)»
    «python|choice([1, 2])»
    «numpy|np.random.permutation(4)»
    list(«loader|DataLoader(range(4), shuffle=True)»)

    torch.manual_seed(0)
    random.seed(0)
    late = «late|nn.Linear(2, 2)»
    «seeded_python|random.random()»
    list(DataLoader(Noisy(), num_workers=1, multiprocessing_context="fork"))
    Thin().eval()(torch.ones(64))
    ThinInPlace()(torch.ones(64))
    if late is None:
        «never|torch.randn(2)»

    «fresh|np.random.default_rng()»
    «clock|torch.manual_seed(int(time.time()))»
    «disguised|np.random.seed(int(time.time()) % 1000)»
    state = «built|np.random.RandomState()»
    «other|print("a Keras layer")»
    «option|print("an option")»
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(
        tmp_path_factory.mktemp("seeds"),
        {"main.py": MAIN},
        in_worker=flag("DET501", "numpy.random.rand"),
        mask=flag("DET304", "torch.rand_like"),
        train_only=flag("DET304", "torch.Tensor.bernoulli_"),
        early=flag("DET501", "torch.nn.Linear"),
        python=flag("DET501", "random.choice"),
        numpy=flag("DET501", "numpy.random.permutation"),
        loader=flag("DET501", "torch.utils.data.DataLoader"),
        late=flag("DET501", "torch.nn.Linear"),
        seeded_python=flag("DET501", "random.random"),
        never=flag("DET501", "torch.randn"),
        fresh=flag("DET502", "numpy.random.default_rng"),
        clock=flag("DET502", "torch.manual_seed"),
        disguised=flag("DET502", "numpy.random.seed"),
        built=flag("DET502", "numpy.random.RandomState"),
        other=flag("DET501", "keras.layers.Dense"),
        option=flag("DET501"),
    )
    result = project.confirm("python", "main.py", stop_early=False)
    assert result.failure is None
    return result


@pytest.mark.parametrize("name", ["early", "python", "numpy", "loader"])
def test_a_draw_before_any_seed_is_confirmed(run, name):
    run.expect(name, "confirmed", "nothing had seeded")


@pytest.mark.parametrize("name", ["late", "seeded_python", "in_worker"])
def test_a_draw_after_a_seed_is_not_reproduced(run, name):
    run.expect(name, "not-reproduced", "had been seeded")


def test_a_draw_that_does_not_happen(run):
    run.expect("never", "not-reached")


def test_fresh_seeds(run):
    run.expect("fresh", "confirmed", "without a seed")
    run.expect("clock", "confirmed", "current time")
    run.expect("disguised", "inconclusive", "one run cannot tell")


def test_hand_written_dropout(run):
    run.expect("mask", "confirmed", "Thin in eval mode", "draws random numbers")
    run.expect("train_only", "inconclusive", "only in train mode")


def test_findings_that_a_run_cannot_test_say_why(run):
    run.expect("built", "inconclusive", "cannot watch `RandomState`")
    run.expect("other", "inconclusive", "keras")
    run.expect("option", "inconclusive", "the source settles this")
