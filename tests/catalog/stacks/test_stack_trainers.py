"""Lightning, Fabric and Accelerate."""

import os

import pytest
from stack_programs import CATALOG, needs, seeded_by, table

from detlint.catalog.schema import Hook

NET = """
    import torch
    from torch import nn

    x = torch.ones(2, 4)
    loader = torch.utils.data.DataLoader([x, x], batch_size=None)
    net = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5))
"""
PREDICT = """
    with torch.no_grad():
        print(model(x))
"""
TASK = """
    import lightning as L
    import transformers

    class Task(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5))

        def forward(self, x):
            return self.net(x)

        def training_step(self, batch):
            return self(batch).sum()

        def validation_step(self, batch):
            self.log("loss", self(batch).sum())

        def test_step(self, batch):
            self.log("loss", self(batch).sum())

        def predict_step(self, batch):
            return self(batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(
        max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False,
        enable_progress_bar=False, enable_model_summary=False,
    )
    model = Task()
"""
RELOAD = """
trainer.fit(model, loader)
trainer.save_checkpoint("last.ckpt")
model = Task.load_from_checkpoint("last.ckpt")
"""


@table(
    {
        "fit": ("trainer.fit(model, loader, loader)", "DET201"),
        "fit and eval": ("trainer.fit(model, loader, loader)\nmodel.eval()", None),
        "validate": ("trainer.validate(model, loader)", "DET201"),
        "test": ("trainer.test(model, loader)", "DET201"),
        "predict": ("trainer.predict(model, loader)", "DET201"),
        "test in eval mode": ("model.eval()\ntrainer.test(model, loader)", None),
        "checkpoint": (RELOAD, "DET201"),
        "freeze": ("model.freeze()", None),
        "unfreeze": ("model.freeze()\nmodel.unfreeze()", "DET201"),
    }
)
def test_mode_after_lightning(code, expected, program):
    program(NET, TASK, code, PREDICT).check_modes(expected)


TUNED = """
class Tuned(Task):
    def __init__(self):
        super().__init__()
        self.encoder = transformers.BertModel.from_pretrained("encoder")

    def training_step(self, batch):
        return self.encoder(batch.long()).pooler_output.sum()

    {}

trainer.fit(Tuned(), loader, loader)
"""


@table(
    {
        "as loaded": ("", "DET202"),
        "woken in setup": ("def setup(self, stage): self.encoder.train()", None),
        "woken at the start": ("def on_train_start(self): self.train()", None),
    }
)
def test_fit_does_not_call_train(code, expected, program):
    import transformers

    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=4, num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained("encoder")
    program(NET, TASK, TUNED.format(code)).check_modes(expected)


def test_each_hook_runs_in_the_mode_that_the_catalog_says(program):
    import torch

    made = program(NET, TASK).run()
    model, trainer, loader = made["model"], made["trainer"], made["loader"]
    # Lightning 2 refuses a model that has one of its old hooks.
    entries = [one for one in CATALOG.find(Hook, "lightning.LightningModule") if one.when == "True"]
    hooks = {name: one for one in entries for name in one.methods if hasattr(model, name)}
    seen = {name: set() for name in hooks}

    def watch(name):
        def hook(self, *arguments):
            seen[name].add((self.training, self.frozen.training, torch.is_grad_enabled()))

        return hook

    model.__class__ = type("Watched", (type(model),), {name: watch(name) for name in hooks})
    model.frozen = torch.nn.Dropout().eval()
    trainer.fit(model, loader, loader)
    trainer.test(model, loader)
    trainer.predict(model, loader)
    modes = {"eval": (False, False), "built": (True, False)}
    assert seen == {name: {(*modes[one.mode], one.gradients)} for name, one in hooks.items()}


@pytest.mark.parametrize(
    ("options", "mode", "benchmark"),
    [
        ({}, 0, True),
        ({"deterministic": True}, 2, False),
        ({"deterministic": "warn"}, 1, False),
        ({"deterministic": True, "benchmark": True}, 2, True),
        ({"benchmark": False}, 0, False),
    ],
)
def test_switches_of_the_trainer(options, mode, benchmark, project):
    import lightning
    import torch

    os.environ.pop("CUBLAS_WORKSPACE_CONFIG", None)
    torch.backends.cudnn.benchmark = True
    lightning.Trainer(logger=False, **options)
    assert torch.get_deterministic_debug_mode() == mode
    assert torch.backends.cudnn.benchmark is benchmark
    assert ("CUBLAS_WORKSPACE_CONFIG" in os.environ) is bool(mode)


@needs("jsonargparse")
@table({"a seed": ("3", False), "no seed": ("False", True)})
def test_the_command_line_of_lightning_seeds(code, expected, program):
    text = f"""
        import numpy as np
        from lightning.pytorch.cli import LightningCLI

        np.random.seed(0)
        LightningCLI(Task, run=False, seed_everything_default={code})
        result = torch.rand(4)
        print(result)
    """
    task = TASK.partition("    trainer =")[0]
    program("import torch\nfrom torch import nn", task, text).check_seeds(expected)


WRAP = "model, optimizer = {}(net, torch.optim.SGD(net.parameters(), lr=0.1))"
ACCELERATE = "import accelerate\nhelper = accelerate.Accelerator(cpu=True)"
FABRIC = "import lightning\nhelper = lightning.Fabric(accelerator='cpu')"
helpers = pytest.mark.parametrize(
    ("start", "wrap"),
    [(ACCELERATE, "helper.prepare"), (FABRIC, "helper.setup")],
    ids=["accelerate", "fabric"],
)


@helpers
@table(
    {
        "never switched": ("{}", "DET201"),
        "switched before": ("net.eval()\n{}", None),
        "wrapper switched": ("{}\nmodel.eval()", None),
        "original switched": ("{}\nnet.eval()", None),
    }
)
def test_a_wrapper_keeps_the_mode(start, wrap, code, expected, program):
    program(NET, start, code.format(WRAP.format(wrap)), PREDICT).check_modes(expected)


@helpers
@table({"left in eval mode": ("pass", "DET202"), "switched back": ("model.train()", None)})
def test_a_helpers_backward_trains(start, wrap, code, expected, program):
    loop = f"""
        for epoch in range(2):
            {code}
            for batch in loader:
                helper.backward(model(batch).sum())
                optimizer.step()
            model.eval()
            with torch.no_grad():
                print(model(x))
    """
    program(NET, start, WRAP.format(wrap), loop).check_modes(expected)


@table({"never switched": ("pass", "DET201"), "switched": ("model.eval()", None)})
def test_fabric_launches_a_function(code, expected, program):
    text = f"""
        def evaluate(fabric, net):
            model = fabric.setup(net)
            {code}
            with torch.no_grad():
                print(model(x))

        helper.launch(evaluate, net)
    """
    program(NET, FABRIC, text).check_modes(expected)


@pytest.mark.parametrize(
    ("start", "wrap", "repeats"),
    [
        ("", "", True),
        (FABRIC, "helper.setup_dataloaders", False),
        (ACCELERATE, "helper.prepare", False),
    ],
    ids=["plain", "fabric", "accelerate"],
)
def test_a_helper_tells_the_sampler_its_epoch(start, wrap, repeats, program):
    loop = f"""
        data = torch.arange(16.0).view(4, 4).repeat(4, 1).cumsum(0)
        sampler = torch.utils.data.DistributedSampler(data, num_replicas=1, rank=0)
        loader = {wrap}(torch.utils.data.DataLoader(data, batch_size=16, sampler=sampler))
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        orders = []
        for epoch in range(2):
            for batch in loader:
                net(batch).sum().backward()
                optimizer.step()
                orders.append(batch.tolist())
    """
    text = program(NET, start, loop)
    first, second = text.run()["orders"]
    assert (first == second) is repeats
    assert bool(text.codes("DET504")) is repeats


def test_accelerate_restores_the_generators(project):
    import accelerate

    accelerator = accelerate.Accelerator(cpu=True)
    accelerator.save_state("state")
    assert seeded_by(lambda: accelerator.load_state("state")) == {"python", "numpy", "torch"}
