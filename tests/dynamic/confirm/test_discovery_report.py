"""Discoveries on the command line: beside static findings, suppressions, baselines, blind spots."""

import json
from textwrap import dedent

from flagged import PYTHON

MAIN = """
    import pickle

    import torch
    import torch.nn.functional as F
    from torch import nn


    def hidden(value):
        return pickle.loads(pickle.dumps(value))


    class Sampler(nn.Module):
        def forward(self, x, mc_dropout=False):
            return F.dropout(x, 0.5, True) if mc_dropout else x


    torch.manual_seed(0)
    torch.set_num_threads(4)
    x = torch.ones(4, 8)
    seen = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5))
    unseen = hidden(seen)
    chosen = getattr(nn, hidden("Linear"))(8, 2).eval()
    unused = getattr(nn, hidden("Linear"))(8, 2).eval()
    with torch.no_grad():
        print(seen(x))  # static
        print(unseen(x))  # discovered
        print(unseen(x))  # detlint: ignore[DET201]
        print(Sampler().eval()(x, mc_dropout=True))
        print(chosen(x))
        if x.ndim > 5:
            print(unused(x))
    slots, index = torch.zeros(10), torch.randint(10, (1_000_000,))
    add = getattr(slots, hidden("index_put_"))
    add((index,), torch.randn(1_000_000), accumulate=True)  # racing
    getattr(slots, hidden("put_"))(index[:4], x[0, :4])  # detlint: ignore[DET101]
    add((index[:10],), torch.randn(10), accumulate=True)
"""

CRASHING = """
    import pickle
    import random

    import torch
    from torch import nn

    model = pickle.loads(pickle.dumps(nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5))))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    # The loader seeds its worker. The program seeds nothing, so its draws are no fault.
    print(*torch.utils.data.DataLoader([random.random(), torch.rand(()).item()], num_workers=1))
    with torch.no_grad():
        print(model(torch.ones(4, 8)).sum())  # scored
    model(torch.ones(4, 8)).sum().backward()
    optimizer.step()
    print(model(torch.ones(4, 8)).sum().item())
    raise SystemExit("before the backward pass")
"""


def confirm(project, *options):
    options = ("--confirm", "--device", "cpu", "--python", PYTHON, *options)
    return project.run(*options, "--", "python", "main.py")


def remarks(source, report):
    lines = source.split("\n")
    return [(f["code"], lines[f["line"] - 1].partition("# ")[2]) for f in report["findings"]]


def test_discoveries_join_the_static_findings_and_close_blind_spots(project):
    source = dedent(MAIN)
    project.write({"main.py": source})
    static = json.loads(project.run("--output-format", "json").stdout)
    assert ("DET002", "detlint: ignore[DET101]") in remarks(source, static)

    report = json.loads(confirm(project, "--output-format", "json").stdout)
    assert remarks(source, report) == [
        ("DET201", "static"),
        ("DET201", "discovered"),
        ("DET102", "racing"),
    ]
    assert {finding["verdict"]["status"] for finding in report["findings"]} == {"confirmed"}
    closed = [spot.get("closed") for spot in report["blind_spots"]]
    assert sorted(closed, key=str) == [None, "the run watched the Linear and its modes"]


def test_a_crash_keeps_what_was_settled_and_a_baseline_excuses_it(project):
    source = dedent(CRASHING)
    project.write({"main.py": source})
    confirm(project, "--write-baseline", "known.json")
    known = project.read("known.json").decode()
    assert (known.count("DET201"), known.count("DET501")) == (1, 0)
    result = confirm(project, "--baseline", "known.json")
    assert "no new findings" in result.stdout
    assert "Baseline: 1 known finding; 0 stale entries" in result.stdout
    assert result.exit_code == 2
