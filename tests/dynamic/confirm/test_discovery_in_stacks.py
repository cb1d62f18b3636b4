"""Discovery on the real libraries: quiet on a sound program, and exact on each planted fault.

One observed process imports the libraries, and forks for each variant.
"""

from importlib.util import find_spec
from textwrap import dedent

import pytest
from flagged import Project

LIBRARIES = ("accelerate", "hydra", "lightning", "peft", "transformers")
pytestmark = pytest.mark.skipif(
    not all(map(find_spec, LIBRARIES)), reason="needs the libraries of the dev extra"
)

DRIVER = """
    import os
    import runpy
    import socket
    import sys

    server = socket.create_server(("127.0.0.1", 0))
    server.setblocking(False)


    def refuse(event, arguments):
        if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
            raise PermissionError("this test has no network")


    sys.addaudithook(refuse)
    os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=os.path.abspath("home"), OMP_NUM_THREADS="1")
    for attempt, error in [
        (lambda: socket.socket().connect(server.getsockname()), PermissionError),
        (server.accept, BlockingIOError),
    ]:
        try:
            attempt()
        except error:
            continue
        sys.exit("the network is not blocked")

    import accelerate, hydra, lightning, peft
    from transformers import BertConfig, BertForSequenceClassification, Trainer

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = BertConfig(vocab_size=32, num_hidden_layers=1, **sizes)
    BertForSequenceClassification(config).save_pretrained("bert")
    for script in sys.argv[1:]:
        if not os.fork():
            sys.argv = [script]
            runpy.run_path(script, run_name="__main__")
            os._exit(0)
        assert not os.wait()[1], script
"""

PEFT = """
    import numpy as np
    import peft
    import torch
    import transformers
    from torch import nn


    class Head(nn.Module):
        def __init__(self):
            super().__init__()
            self.drop = nn.Dropout(0.1)  # holds
            self.out = nn.Linear(8, 2)

        def forward(self, x):
            return self.out(self.drop(x))  # drops


    transformers.set_seed(0)
    ids = torch.tensor(np.random.randint(32, size=(8, 6)))  # draws
    rows = [{"input_ids": row, "labels": int(row[0] % 2)} for row in ids]
    model = transformers.BertForSequenceClassification.from_pretrained("bert")
    model.classifier = Head()
    lora = peft.LoraConfig(lora_dropout=0.1, target_modules=["query", "value"])
    model = peft.get_peft_model(model, lora)
    arguments = transformers.TrainingArguments(
        "out", num_train_epochs=2, per_device_train_batch_size=4, eval_strategy="epoch",
        gradient_checkpointing=True, save_strategy="no", use_cpu=True, disable_tqdm=True,
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows)
    trainer.train()
    optimizer = torch.optim.AdamW(model.parameters())
    model.train()
    for batch in ids.split(4):
        model(batch, labels=batch[:, 0] % 2).loss.backward()  # trains
        optimizer.step()
    model.eval()
    with torch.no_grad():
        print(model(ids).logits.argmax(1))  # predicts
"""

LIGHTNING = """
    import random

    import lightning
    import torch
    import torch.nn.functional as F
    from torch import nn


    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8))
            self.drop = nn.Dropout(0.1)  # holds
            self.out = nn.Linear(8, 2)

        def forward(self, x):
            return self.out(self.drop(self.body(x)))  # drops

        def training_step(self, batch, index):
            scale = random.uniform(0.9, 1.1)  # draws
            loss = F.cross_entropy(self(batch[0] * scale), batch[1])  # trains
            self.log("loss", loss, prog_bar=True)
            return loss

        def validation_step(self, batch, index):
            self.log("right", (self(batch[0]).argmax(1) == batch[1]).float().mean())

        def on_train_epoch_end(self):
            self.eval()
            with torch.no_grad():
                self.log("top", self(torch.randn(4, 8)).max())  # predicts
            self.train()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())


    lightning.seed_everything(0)
    data = torch.utils.data.TensorDataset(torch.randn(16, 8), torch.randint(2, (16,)))
    loader = torch.utils.data.DataLoader(data, 8)
    trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", enable_progress_bar=False)
    trainer.fit(Task(), loader, loader)
"""

NET = """
    import numpy as np
    import torch
    import torch.nn.functional as F
    from torch import nn


    class Net(nn.Module):
        def __init__(self, rate):
            super().__init__()
            self.body, self.out = nn.Linear(8, 8), nn.Linear(8, 2)
            self.drop = nn.Dropout(rate)  # holds

        def forward(self, x):
            return self.out(self.drop(self.body(x)))  # drops


    def dataset():
        rows = np.random.randn(16, 8)  # draws
        return torch.utils.data.TensorDataset(torch.tensor(rows).float(), torch.arange(16) % 2)
"""

ACCELERATE = f"""{NET}

    import accelerate

    accelerate.utils.set_seed(0)
    accelerator = accelerate.Accelerator(
        cpu=True, mixed_precision="bf16", gradient_accumulation_steps=2
    )
    model = Net(0.1)
    model, optimizer, loader = accelerator.prepare(
        model, torch.optim.Adam(model.parameters()), torch.utils.data.DataLoader(dataset(), 4)
    )
    for epoch in range(2):
        model.train()
        for rows, labels in loader:
            with accelerator.accumulate(model):
                loss = F.cross_entropy(model(rows), labels)  # trains
                accelerator.print(loss.item())
                accelerator.backward(loss)
                optimizer.step()
                optimizer.zero_grad()
        model.eval()
        for rows, labels in loader:
            with torch.no_grad():
                scores = model(rows)  # predicts
            print(accelerator.gather_for_metrics(scores.argmax(1) == labels).sum().item())
"""

HYDRA = f"""{NET}

    import hydra


    @hydra.main(config_path="conf", config_name="job", version_base=None)
    def main(job):
        torch.manual_seed(job.seed)
        np.random.seed(job.seed)
        model = hydra.utils.instantiate(job.model)
        optimizer = hydra.utils.instantiate(job.optimizer, model.parameters())
        loader = torch.utils.data.DataLoader(dataset(), 4, shuffle=True)
        for epoch in range(2):
            model.train()
            for rows, labels in loader:
                optimizer.zero_grad()
                F.cross_entropy(model(rows), labels).backward()  # trains
                optimizer.step()
            model.eval()
            print(sum(model(rows).argmax(1).sum().item() for rows, _ in loader))  # predicts


    main()
"""

JOB = """
    seed: 0
    model: {_target_: __main__.Net, rate: 0.2}
    optimizer: {_target_: torch.optim.SGD, lr: 0.1}
"""

SEEDS = "torch.manual_seed(0)"
STACKS = {
    "peft": (PEFT, "model", ("transformers.set_seed(0)", SEEDS)),
    "lightning": (LIGHTNING, "self", ("lightning.seed_everything(0)", SEEDS)),
    "accelerate": (ACCELERATE, "model", ("accelerate.utils.set_seed(0)", SEEDS)),
    "hydra": (HYDRA, "model", ("np.random.seed(job.seed)", "pass")),
}
ATTENTION = "(lambda x: torch.nn.functional.scaled_dot_product_attention(x, x, x, None, 0.1))("


def variants(stack):
    """The replacements that plant each fault, and the remark on the line to report."""
    _, model, unseed = STACKS[stack]
    return {
        "sound": ([], None),
        "DET201": ([(f"{model}.eval()", "pass")], "predicts"),
        "DET202": ([(f"{model}.train()", "pass")], "trains"),
        "DET301": ([("self.drop(", "torch.nn.functional.dropout(")], "drops"),
        "DET302": ([("self.drop(", ATTENTION)], "drops"),
        "DET303": ([("  # holds", ",  # holds"), ("self.drop(", "self.drop[0](")], "holds"),
        "DET501": ([unseed], "draws"),
    }


CASES = [(stack, fault) for stack in STACKS for fault in variants(stack)]


def planted(stack, fault):
    source = dedent(STACKS[stack][0]).lstrip("\n")
    for old, new in variants(stack)[fault][0]:
        assert old in source
        source = source.replace(old, new)
    return source


@pytest.fixture
def discovered(tmp_path):
    scripts = {f"{stack}_{fault}.py": planted(stack, fault) for stack, fault in CASES}
    files = {**scripts, "driver.py": DRIVER, "conf/job.yaml": JOB}
    run = Project(tmp_path, files).confirm("python", "driver.py", *scripts)
    assert run.failure is None
    return run.discovered


def test_each_program_has_its_planted_fault_and_no_other(discovered):
    expected = set()
    for stack, fault in CASES:
        remark = f"# {variants(stack)[fault][1]}"
        lines = enumerate(planted(stack, fault).split("\n"), 1)
        expected |= {
            (f"{stack}_{fault}.py", n, fault) for n, line in lines if line.endswith(remark)
        }
    assert len(expected) == len(CASES) - len(STACKS)
    assert {(f.place.path, f.place.line, f.code) for f in discovered} == expected
