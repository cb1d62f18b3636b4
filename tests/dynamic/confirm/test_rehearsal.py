"""A bad value in a synthesised call must fail on copies, before it reaches the device's kernel."""

import pytest
import torch
import torch.nn.functional as F

from detlint.dynamic.observer.confirming.calls import plain_name
from detlint.dynamic.observer.synthesis.rehearsal import Rehearsal
from detlint.dynamic.plan import functions_that_assert

pytestmark = pytest.mark.filterwarnings("ignore:index_reduce")

ONE, TWO, FOUR = torch.tensor([5]), torch.tensor([5, 5]), torch.full((2, 2), 5)
# Each is given a 2 x 2 tensor of -2.
BAD_CALLS = {
    "getitem": lambda x: x[ONE],
    "setitem": lambda x: x.__setitem__(ONE, 0),
    "embedding": lambda x: F.embedding(ONE, x),
    "embedding_bag": lambda x: F.embedding_bag(FOUR, x),
    "gather": lambda x: x.gather(0, FOUR),
    "take": lambda x: x.take(ONE),
    "put": lambda x: x.put_(ONE, torch.ones(1)),
    "index_add": lambda x: x.index_add_(0, TWO, torch.ones(2, 2)),
    "index_copy": lambda x: x.index_copy(0, TWO, x),
    "index_fill": lambda x: x.index_fill(0, ONE, 1),
    "index_put": lambda x: x.index_put((TWO,), x),
    "index_reduce": lambda x: x.index_reduce(0, TWO, x, "amax"),
    "index_select": lambda x: torch.index_select(input=x, dim=0, index=ONE),
    "scatter": lambda x: x.scatter(0, FOUR, 1),
    "scatter_add": lambda x: x.scatter_add(0, FOUR, x),
    "scatter_reduce": lambda x: x.scatter_reduce(0, FOUR, x, "sum"),
    "masked_scatter": lambda x: x.masked_scatter(FOUR > 0, torch.ones(1)),
    "repeat_interleave": lambda x: x.repeat_interleave(-TWO, 0),
    "max_unpool1d": lambda x: F.max_unpool1d(x, FOUR * 3, 2),
    "binary_cross_entropy": lambda x: F.binary_cross_entropy(x, x),
    "cross_entropy": lambda x: F.cross_entropy(x, TWO),
    "nll_loss": lambda x: F.nll_loss(x, TWO),
    "multi_margin_loss": lambda x: F.multi_margin_loss(x, TWO),
    "multilabel_margin_loss": lambda x: F.multilabel_margin_loss(x, FOUR),
    "bernoulli": torch.bernoulli,
    "multinomial": lambda x: x.multinomial(1),
    "normal": lambda x: torch.normal(x, x),
    "poisson": torch.poisson,
}


class Kernels(torch.overrides.TorchFunctionMode):
    """Notes whether each call of one function is given the original tensor."""

    def __init__(self, name, original):
        super().__init__()
        self.name, self.original, self.calls = name, original, []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if plain_name(func.__name__) == self.name:
            self.calls.append(any(each is self.original for each in (*args, *kwargs.values())))
        return func(*args, **kwargs)


def rehearsal():
    return Rehearsal(functions_that_assert(), "cpu")


@pytest.mark.parametrize("name", BAD_CALLS)
def test_a_bad_value_stops_at_the_copies(name):
    x = torch.full((2, 2), -2.0)
    with Kernels(name, x) as kernels, rehearsal(), pytest.raises((IndexError, RuntimeError)):
        BAD_CALLS[name](x)
    assert kernels.calls == [False]


def test_a_kernel_that_the_cpu_lacks_is_left_to_the_device():
    x = torch.ones(2, 2, dtype=torch.long)
    with Kernels("poisson", x) as kernels, rehearsal(), pytest.raises(RuntimeError):
        torch.poisson(x)
    assert kernels.calls == [False, True]


def test_a_good_call_takes_effect_once():
    def compute():
        torch.manual_seed(0)
        return torch.zeros(8).index_add_(0, torch.arange(8), torch.empty(8).normal_())

    with rehearsal():
        rehearsed = compute()
    assert torch.equal(rehearsed, compute())


def test_every_listed_name_is_one_of_torchs():
    known = {plain_name(name) for owner in (torch, torch.Tensor, F) for name in dir(owner)}
    assert set(functions_that_assert()) <= known
