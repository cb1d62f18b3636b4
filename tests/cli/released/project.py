"""A project with a plain fault for each static rule. The files beside this one are made from it.

Do not edit it: they are what release 0.1.0 wrote for exactly this text.
"""

from snippets import notebook

LAYERS = """\
import torch
import torch.nn.functional as F
from torch import nn


class Twice(nn.Module):
    def forward(self, a):
        a = F.dropout(a, 0.5)
        return F.dropout(a, 0.5)


class Wrapped(nn.Module):
    def forward(self, a):
        return F.dropout(
            a,  # größer
            p=2.5e-1,
            training=True,
        )


class Mixer(nn.Module):
    def forward(self, a, b, c):
        return F.scaled_dot_product_attention(a, b, c, dropout_p=0.1)


class Built(nn.Module):
    def forward(self, a):
        return nn.Dropout(0.25)(a)


class Held(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = [nn.Dropout(0.1), nn.Linear(4, 4)]

    def forward(self, a):
        for b in self.a:
            a = b(a)
        return a


class Thinned(nn.Module):
    def forward(self, a):
        return a * (torch.rand_like(a) > 0.1) / 0.9


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = nn.Parameter(torch.empty(8, 4))

    def forward(self, a):
        return a + self.a
"""

FIT = """\
import torch
import torch.nn.functional as F
from torch import nn

from lib.passes import second

torch.manual_seed(3)
a = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Dropout(0.2)).to("cuda")
b = torch.optim.SGD(a.parameters(), lr=0.1)
c = torch.randn(2, 3, 32, 32, device="cuda")
second(a, c)
for _ in range(5):
    b.zero_grad()
    F.adaptive_avg_pool2d(a(c), 7).sum().backward()
    b.step()
    a.eval()
    with torch.no_grad():
        print(a(c).mean())
"""

PASSES = """\
import torch


@torch.no_grad()
def second(a, b):
    print(a(b).argmax(1))
"""

STRICT = """\
import os

import torch
from flash_attn import flash_attn_func

os.environ["PYTHONHASHSEED"] = "3"
torch.manual_seed(3)
torch.use_deterministic_algorithms(True)
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.determinstic = True
a = torch.randn(2, 8, 4, 16, device="cuda", requires_grad=True)
flash_attn_func(a @ torch.eye(16, device="cuda"), a, a).sum().backward()
print(a.grad)
"""

UNDONE = """\
import torch

torch.use_deterministic_algorithms(True)
torch.use_deterministic_algorithms(False)
print(torch.ones(3).sum())
"""

DATA = """\
import os
import random

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Rows(Dataset):
    def __init__(self, a):
        self.a = os.listdir(a)

    def __len__(self):
        return len(self.a)

    def __getitem__(self, b):
        return torch.load(self.a[b])


torch.manual_seed(3)
a = nn.Linear(4, 1)
b = torch.optim.SGD(a.parameters(), lr=0.1)
c = list(DataLoader(Rows("rows")))
random.shuffle(c)
d = np.random.default_rng()
for e in c:
    a(e + torch.tensor(d.normal(size=4))).sum().backward()
    b.step()
torch.save(a.state_dict(), "a.pt")
"""

FILES = {
    # DET405 needs an older torch.
    "pyproject.toml": '[project]\nname = "sample"\ndependencies = ["torch==2.5.1"]\n',
    "lib/__init__.py": "",
    "lib/layers.py": LAYERS,
    "lib/passes.py": PASSES,
    "fit.py": FIT,
    "strict.py": STRICT,
    "undone.py": UNDONE,
    "data.py": DATA,
    "broken.py": "import torch\n\nprint(torch.ones(3)\n",
    "quiet.py": "def one():\n    return 1  # detlint: ignore[DET301] it was here\n",
    "notes/first look.ipynb": notebook(
        "md:# A first look",
        "%matplotlib inline\nimport torch\nfrom torch import nn",
        "a = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5))\na.eval",
        "b = torch.randint(8, (999,), device='cuda')\n"
        "c = torch.randn(999, device='cuda')\n"
        "%time print(torch.zeros(8, device='cuda').index_add_(0, b, c))",
    ),
    "inner/detlint.toml": 'select = ["DET301"]\n',
    "inner/layers.py": LAYERS,
}
