"""The program computes bit for bit what it would unobserved."""

import subprocess

from flagged import PYTHON, Project, dropout, flag, put

MAIN = """
    import hashlib
    import io
    import random
    import sys

    import torch
    import torch.nn.functional as F
    from torch import nn
    from torch.utils.checkpoint import checkpoint

    torch.manual_seed(0)
    random.seed(0)
    torch.set_num_threads(1)
    hook_calls = []


    class Cache:
        def __init__(self):
            self.seen = []


    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.utils.spectral_norm(nn.Linear(8, 8))
            self.norm = nn.BatchNorm1d(6)
            self.encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
            self.pool = «pool|nn.FractionalMaxPool2d(2, output_size=(4, 4))»
            «hidden|self.hidden = [nn.Dropout(0.1)]»
            self.average = nn.Parameter(torch.zeros(()), requires_grad=False)
            self.calls = 0

        def block(self, x):
            return «gather|x.index_select(1, torch.tensor([0, 0, 1, 2, 3, 4]))».sin()

        def forward(self, x, cache):
            self.calls += 1
            self.average.data.add_(x.mean() * random.random())
            cache.seen.append(x)
            x = self.encoder(self.norm(self.first(x))) + self.average * len(cache.seen)
            x = checkpoint(self.block, x, use_reentrant=False)
            x = «forced|F.dropout(x.clone(), 0.1, inplace=True)»
            «put|x.put_(torch.tensor([0]), x.detach().mean()[None])»
            return self.pool(self.hidden[0](x).float()[None]) * self.calls


    model, cache = Net(), Cache()
    model.norm.register_forward_hook(lambda *args: hook_calls.append(1))
    optimizer = torch.optim.Adam(model.parameters())
    results = []
    for step in range(3):
        with torch.autocast("cpu", enabled=step == 2):
            with torch.no_grad():
                results.append(«validation|model(torch.randn(4, 6, 8), cache)»)
            loss = «training|model(torch.randn(4, 6, 8), cache)».square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            results.append(model.encoder(torch.randn(4, 6, 8)))
        model.train(step != 0)
    results.append(torch.jit.script(model.encoder)(torch.ones(4, 6, 8)).detach())
    with torch.device("meta"):
        assert F.pad(torch.ones(1), (1, 1)).is_meta
    compiled = torch.compile(lambda x: F.pad(x, (1, 1)), backend="eager", fullgraph=True)
    results.append(compiled(torch.ones(1)))

    state = [*results, *model.state_dict().values(), torch.get_rng_state()]
    digests = [hashlib.sha1(each.float().numpy().tobytes()).hexdigest() for each in state]
    model.norm._forward_hooks.clear()
    pickled = io.BytesIO()
    torch.save([model.norm, model.pool, model.hidden], pickled)
    digests.append(hashlib.sha1(pickled.getvalue()).hexdigest())
    with open(sys.argv[1], "w") as file:
        print(*digests, random.random(), len(hook_calls), sep="\\n", file=file)
"""


def test_training_is_bit_identical_with_every_kind_of_test_made(tmp_path):
    project = Project(
        tmp_path,
        {"main.py": MAIN},
        pool=flag("DET101", "torch.nn.FractionalMaxPool2d", "fractional_max_pool2d"),
        gather=flag("DET102", "torch.Tensor.index_select", "index_select.backward"),
        put=put(),
        forced=dropout(),
        hidden=flag("DET303"),
        validation=flag("DET201"),
        training=flag("DET202"),
    )
    subprocess.run([PYTHON, "main.py", "plain.txt"], cwd=tmp_path, check=True)
    run = project.confirm("python", "main.py", "observed.txt")
    assert run.failure is None
    assert (tmp_path / "observed.txt").read_text() == (tmp_path / "plain.txt").read_text()
    for name in project.findings:
        run.expect(name, "needs-gpu" if name in ("pool", "gather") else "confirmed")
