"""Verdicts on train and eval mode, dropout and uninitialised memory, all from one run."""

import pytest
from flagged import Project, dropout, flag

MAIN = """
    import copy

    import torch
    import torch.nn.functional as F
    from torch import nn

    x = torch.randn(8, 4)


    def net(layer):
        return nn.Sequential(nn.Linear(4, 4), layer)


    class Direct(nn.Module):
        def forward(self, x):
            return F.dropout(x, 0.5, self.training)


    class Writer(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = net(nn.Dropout())

        def generate(self, x):
            return self.body(x)


    class Stubborn(nn.Dropout):
        def train(self, mode=True):
            return self


    class Noisy(nn.Module):
        def __init__(self):
            super().__init__()
            self.drop = nn.Dropout(0.0)

        def forward(self, x):
            return self.drop(x) + torch.randn_like(x)


    dropping, normalising = net(nn.Dropout()), net(nn.BatchNorm1d(4))
    ready = net(nn.Dropout()).eval()
    fused = nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)
    with torch.no_grad():
        «dropout|dropping(x)»
        «batch_norm|normalising(x)»
        «lazy|net(nn.LazyBatchNorm1d())(x)»
        «method|Writer().generate(x)»
        «forward|Direct().forward(x)»
        «parallel|nn.DataParallel(dropping)(x)»
        [print(len(«in_eval|ready(dropping(x))»), len(x)) for _ in range(1)]
        «override|Stubborn().eval()(x)»
        «noise|Noisy()(x)»
        «fused|fused(x[None])»
        for step in range(300):
            «late|ready.train(step == 299)(x)»
    assert int(normalising[1].num_batches_tracked) == 1
    «with_gradients|dropping(x)»
    «trains|dropping(x)».sum().backward()
    «trace|torch.jit.trace(dropping, x, check_trace=False)»

    for epoch in range(2):
        «second_epoch|dropping(x)».sum().backward()
        dropping.eval()
    dropping.train()
    «still_training|dropping(x)».sum().backward()

    «not_called|dropping.eval»
    «assigned|dropping.training = False»
    ready.eval()
    «already|ready.eval»


    def helper(x):
        return «helper|F.dropout(x, 0.5)»


    class Forced(nn.Module):
        def __init__(self):
            super().__init__()
            «container|self.hidden = []»
            self.hidden.append(«container+|nn.Dropout()»)
            «registered|self.parts = [nn.Dropout()]»
            self.stack = nn.Sequential(*self.parts)

        def forward(self, x):
            «forced|F.dropout(x, 0.5)»
            «zero|F.dropout(x, 0.0)»
            «attention|F.scaled_dot_product_attention(x[None], x[None], x[None], dropout_p=0.1)»
            «built|nn.Dropout()»(x)
            if self.training:
                «train_only|F.dropout(x, 0.5)»
            return self.stack(self.hidden[0](helper(x)))


    model = Forced()
    for _ in range(100):
        model(x)
    model.eval()(x)
    «no_module|F.dropout(x, 0.5)»


    class Head(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(«filled|torch.empty(4, 4)»)
            self.loaded = nn.Parameter(«loaded|torch.empty(4)»)
            self.bias = nn.Parameter(«never_filled|torch.empty(4)»)
            self.gain = nn.Parameter(«legacy|torch.Tensor(4)»)
            self.shift = nn.Parameter(«typed|torch.FloatTensor(4)»)
            nn.init.xavier_uniform_(self.weight)

        def forward(self, x):
            return (x @ self.weight + self.loaded + self.bias) * self.gain - self.shift


    head = copy.deepcopy(Head()).double()
    head.load_state_dict({"loaded": torch.zeros(4)}, strict=False)
    head(x.double())
    rows = «row_by_row|torch.empty(2, 4)»
    half = «half_filled|torch.empty(2, 4)»
    torch.empty_like(rows).shape
    for row in range(2):
        rows[row] = half[0] = x[row]
        rows[row].sum()
    rows.sum(), half.sum()
    «accumulated|torch.empty(4)».add_(x[0])
    torch.add(x, x, out=«out|torch.empty(8, 4)»).sum()
"""

MISSING_EVAL = (
    *("dropout", "batch_norm", "lazy", "method", "forward", "parallel", "in_eval", "noise"),
    *("fused", "override", "late", "with_gradients", "trains"),
)
EMPTY = ("filled", "loaded", "never_filled", "row_by_row", "half_filled", "accumulated", "out")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(
        tmp_path_factory.mktemp("modes"),
        {"main.py": MAIN},
        **{name: flag("DET201") for name in MISSING_EVAL},
        trace=flag("DET201"),
        **{name: flag("DET202") for name in ("second_epoch", "still_training")},
        **{name: flag("DET203") for name in ("not_called", "assigned", "already")},
        **{name: dropout() for name in ("helper", "forced", "zero", "train_only", "no_module")},
        attention=flag("DET302", "torch.nn.functional.scaled_dot_product_attention"),
        **{name: flag("DET303") for name in ("container", "registered", "built")},
        **{name: flag("DET105", "torch.empty", "empty") for name in EMPTY},
        legacy=flag("DET105", "torch.Tensor", "empty"),
        typed=flag("DET105", "torch.FloatTensor", "empty"),
    )
    result = project.confirm("python", "main.py")
    assert result.failure is None
    return result


@pytest.mark.parametrize(
    "name",
    ["dropout", "batch_norm", "lazy", "method", "parallel", "late", "with_gradients", "trace"],
)
def test_train_mode_is_confirmed_by_the_output_of_eval_mode(run, name):
    run.expect(name, "confirmed", "differs from eval mode by up to", "float32[8, 4]")


def test_an_override_of_train_does_not_spoil_the_comparison(run):
    run.expect("override", "confirmed")


def test_dropout_in_a_forward_that_is_called_directly(run):
    run.expect("forward", "confirmed", "Direct in train mode")


@pytest.mark.parametrize("name", ["in_eval", "noise", "fused"])
def test_arguments_deliberate_noise_and_rounding_confirm_nothing(run, name):
    run.expect(name, "not-reproduced")


def test_a_call_that_turns_out_to_train_confirms_nothing(run):
    run.expect("trains", "inconclusive", "backward pass followed")


def test_training_in_eval_mode(run):
    run.expect("second_epoch", "confirmed", "differs from train mode", "1 Dropout")
    run.expect("still_training", "not-reproduced")


def test_a_switch_that_does_nothing(run):
    run.expect("not_called", "confirmed", "3 of the 3 modules")
    run.expect("assigned", "confirmed", "2 of the 3 modules")
    run.expect("already", "not-reproduced")


@pytest.mark.parametrize("name", ["forced", "helper", "attention"])
def test_dropout_is_confirmed_in_eval_mode_after_long_training(run, name):
    run.expect(name, "confirmed", "Forced in eval mode", "draws random numbers", "differ by up to")


def test_dropout_that_shows_no_fault(run):
    run.expect("zero", "not-reproduced", "drew no random numbers")
    run.expect("train_only", "inconclusive", "only in train mode")
    run.expect("no_module", "inconclusive", "outside any module")


def test_layers_that_eval_does_not_reach(run):
    run.expect("container", "confirmed", "Forced in eval mode")
    run.expect("built", "confirmed", "Forced in eval mode")
    run.expect("registered", "not-reproduced")


@pytest.mark.parametrize("name", ["never_filled", "legacy", "typed", "half_filled", "accumulated"])
def test_a_read_of_unwritten_memory_is_confirmed(run, name):
    run.expect(name, "confirmed", "never written", "main.py:")


@pytest.mark.parametrize("name", ["filled", "loaded", "row_by_row", "out"])
def test_moving_and_filling_memory_is_no_read(run, name):
    run.expect(name, "not-reproduced")
