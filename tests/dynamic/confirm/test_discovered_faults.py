"""Faults that a run finds with no static finding. Each function of the program is one case.

A line that ends in `# CODE` must get that finding, and no other line may get one.
"""

import re
import subprocess

import pytest
from flagged import PYTHON, Project, flag

MAIN = """
    import random

    random.seed(0)
    early = random.random()

    import copy
    import hashlib
    import io
    import pickle
    import string
    import sys
    import time

    import numpy as np
    import torch
    import torch.nn.functional as F
    from library import Noisy, load_pretrained
    from torch import nn
    from torch.utils.checkpoint import checkpoint

    torch.manual_seed(0)
    torch.set_num_threads(1)
    results = []


    def rows():
        return torch.randn(6, 8)


    def dropping():
        return nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5), nn.Linear(8, 8))


    def normalising():
        return nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8))


    def sgd(*models):
        return torch.optim.SGD([p for m in models for p in m.parameters()], lr=0.01)


    def step(optimizer, loss):
        optimizer.zero_grad()
        loss.square().mean().backward()
        optimizer.step()
        results.append(loss.tolist())


    def keep(value):
        results.append(value.tolist())


    class Block(nn.Module):
        def __init__(self, function):
            super().__init__()
            self.linear, self.function = nn.Linear(8, 8), function

        def forward(self, x):
            return self.function(self, self.linear(x))


    def scored_without_eval():
        model = dropping()
        «switched|model.train()»
        with torch.no_grad():
            scores = model(rows())  # DET201
        results.append(«read|(scores.argmax(1) == 0).sum().item()»)


    def saved_with_gradients_on():
        torch.save({"features": normalising()(rows())}, io.BytesIO())  # DET201


    def written_into_a_buffer():
        model, out = dropping(), torch.zeros(12, 8)
        with torch.inference_mode():
            out[:6].copy_(model(rows()))  # DET201
        results.append(f"{out.sum():.3f}")


    def recurrent():
        keep(nn.LSTM(8, 4, 2, dropout=0.3)(rows())[0])  # DET201
        keep(nn.LSTM(8, 4, 2)(rows())[0])
        packed = nn.utils.rnn.pack_sequence([rows(), rows()])
        keep(nn.GRU(8, 4, 2, dropout=0.3)(packed)[1])  # DET201
        keep(nn.GRU(8, 4, 2, dropout=0.3).eval()(packed)[1])


    def attention():
        keep(nn.MultiheadAttention(8, 2, dropout=0.2)(*[rows()] * 3)[0])  # DET201
        keep(nn.MultiheadAttention(8, 2)(*[rows()] * 3)[0])


    def layers_that_do_not_depend_on_the_mode():
        keep(nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.0), nn.LayerNorm(8))(rows()))
        keep(nn.BatchNorm1d(8, track_running_stats=False)(rows()))
        keep(nn.InstanceNorm1d(6)(rows()))
        keep(Block(lambda self, x: x + torch.randn_like(x))(rows()))


    def dropout_by_hand():
        def drop_path(module, x):
            return x * torch.rand(6, 1).round() if module.training else x

        def skip_never(module, x):
            return -x if module.training and torch.rand([]) < 0 else x

        keep(Block(drop_path)(rows()))  # DET201
        keep(Block(drop_path).eval()(rows()))
        keep(Block(skip_never)(rows()))


    def forward_called_directly():
        keep(dropping().forward(rows()))  # DET201
        model = Block(lambda module, x: F.dropout(x, 0.5, module.training))
        keep(model.forward(rows()))  # DET201
        keep(model.eval().forward(rows()))


    def flagged_with_low_confidence():
        keep(«doubtful|dropping()(rows())»)


    def scripted():
        model = torch.jit.script(dropping())
        keep(model(rows()))  # DET201
        keep(model.eval()(rows()))


    def labels_returned_as_a_list():
        def route(module, x):
            F.dropout(x, 0.5, module.training).sum().item()
            return x

        results.append(Block(lambda m, x: F.dropout(x, 0.5, m.training).tolist())(rows()))  # DET201
        results.append(Block(route)(rows()).shape)


    def one_loop_for_both_phases():
        model = dropping()
        optimizer = sgd(model)
        for is_training in (True, False, True, False):
            with torch.set_grad_enabled(is_training):
                out = model(rows())  # DET201
            step(optimizer, out) if is_training else keep(out)


    def head_added_after_eval():
        model = dropping().eval()
        model.append(nn.Dropout(0.1))
        keep(model(rows()))  # DET201


    def one_request_answered_three_times():
        model, request = dropping(), rows()
        for _ in range(3):
            keep(model(request))  # DET201


    def read_before_the_backward_pass_and_a_skipped_step():
        model = dropping()
        optimizer = sgd(model)
        for count in range(4):
            out = model(rows())
            if out.mean().item() < 1e9 and count % 2:
                step(optimizer, out)


    def passes_inside_a_closure():
        model = dropping()
        optimizer = torch.optim.LBFGS(model.parameters(), max_iter=2)

        def closure():
            with torch.no_grad():
                keep(model(rows()))  # DET201
            loss = model(rows()).square().mean()
            loss.backward()
            return loss

        keep(optimizer.step(closure))


    def teacher_that_counts_after_a_warm_up():
        student, teacher = dropping(), dropping()
        optimizer = sgd(student)
        for count in range(5):
            with torch.no_grad():
                wanted = «teacher|teacher(rows())»
            keep(wanted)
            step(optimizer, student(rows()) - (wanted if count > 2 else 0))


    def keys_that_reach_the_loss_through_a_queue():
        encoder, momentum, queue = normalising(), normalising(), torch.zeros(12, 8)
        optimizer = sgd(encoder)
        for _ in range(3):
            step(optimizer, encoder(rows()) @ queue.T)
            with torch.no_grad():
                queue[:6] = keys = momentum(rows())
            keep(keys)


    def labels_that_come_back_from_numpy():
        student, teacher = dropping(), dropping()
        with torch.no_grad():
            labels = teacher(rows()).numpy()
        step(sgd(student), student(rows()) - torch.tensor(labels))


    def features_that_a_hook_takes():
        student, teacher, taken = dropping(), dropping(), []
        teacher[1].register_forward_hook(lambda module, given, result: taken.append(result))
        with torch.no_grad():
            keep(teacher(rows()))
        step(sgd(student), student(rows()) - taken[0])


    def checkpoints():
        model, stem = dropping(), nn.Linear(8, 8)
        for is_reentrant in (True, False):
            out = checkpoint(model, stem(rows()), use_reentrant=is_reentrant)
            step(sgd(model, stem), out)


    def samples_from_the_whole_model():
        model, given = dropping(), rows()
        with torch.no_grad():
            keep(torch.stack([model(given) for _ in range(4)]).std(0))
            results.append(np.std([model(given).numpy() for _ in range(4)]))
            batches = [rows(), rows()]
            keep(sum(torch.cat([model(batch) for batch in batches]) for _ in range(4)))


    def only_the_dropout_layers_switched_back():
        model = dropping().eval()
        model[1].train()
        keep(model(rows()))
        model.eval()
        model[1].training = True
        keep(model(rows()))


    def probes():
        out = «probe|dropping()(rows())»
        results.append((out.flatten(1).shape, len(out), torch.zeros_like(out).tolist()))
        assert torch.isfinite(out).all() and out.detach().numpy().shape == (6, 8)
        keep(rows().type_as(out))
        «certain|normalising()(rows())»


    def validate(model):
        «left|model.eval()»
        with torch.no_grad():
            keep(model(rows()))


    def trained_on_after_validation():
        model = normalising()
        optimizer = sgd(model)
        for _ in range(2):
            for _ in range(20):
                step(optimizer, model(rows()))  # DET202
            validate(model)


    def validated_before_the_first_step():
        model = dropping()
        optimizer = sgd(model)
        validate(model)
        for _ in range(3):
            step(optimizer, model(rows()))  # DET202


    def trained_as_it_was_loaded():
        model = load_pretrained()
        step(sgd(model), model(rows()))  # DET202
        whole = nn.Sequential(load_pretrained(), nn.Linear(8, 2))
        step(sgd(whole), whole(rows()))  # DET202
        step(sgd(whole), whole.train()(rows()))


    def head_on_a_frozen_loaded_body():
        whole = nn.Sequential(load_pretrained().requires_grad_(False), nn.Linear(8, 2))
        step(sgd(whole), whole(rows()))


    def switched_back_after_validation():
        model = dropping()
        optimizer = sgd(model)
        for _ in range(2):
            step(optimizer, model.train()(rows()))
            validate(model)


    def tuned_in_eval_mode_by_choice():
        model = load_pretrained().eval()
        optimizer = sgd(model)
        for _ in range(3):
            step(optimizer, «tuned|model(rows())»)
            validate(model)


    def own_targets_in_eval_mode():
        model = dropping().eval()
        optimizer = sgd(model)
        for _ in range(3):
            with torch.no_grad():
                wanted = model(rows())
            step(optimizer, model(rows()) - wanted)


    def frozen_statistics_and_a_chosen_part():
        model = nn.Sequential(normalising(), dropping())
        optimizer = sgd(model)
        step(optimizer, model(rows()))
        model[0][1].eval()
        step(optimizer, model(rows()))
        model.eval()[1].train()
        step(optimizer, model(rows()))


    def attack_in_eval_mode():
        model = dropping()
        optimizer = sgd(model)
        for _ in range(3):
            given = rows().requires_grad_()
            model.eval()(given).sum().backward()
            step(optimizer, model.train()(given.detach() + given.grad.sign()))


    def critic_in_eval_mode_for_the_other_step():
        maker, critic = normalising(), dropping()
        first, second = sgd(maker), sgd(critic)
        for _ in range(3):
            step(second, critic.train()(maker(rows()).detach()))
            step(first, critic.eval()(maker(rows())))


    def trained_in_eval_mode_with_nothing_that_depends_on_it():
        model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.0))
        optimizer = sgd(model)
        for _ in range(2):
            step(optimizer, model(rows()))
            validate(model)


    def dropout_that_ignores_the_mode():
        def forced(module, x):
            return F.dropout(x, 0.2)  # DET301

        def attend(module, x):
            return F.scaled_dot_product_attention(x, x, x, None, 0.1)  # DET302

        keep(Block(forced).eval()(rows()))
        keep(Block(attend).eval()(rows()))
        keep(Noisy().eval()(rows()))  # DET301


    def dropout_that_is_off_or_meant():
        class Prenet(Block):
            pass

        keep(Block(lambda module, x: F.dropout(x, 0.0)).eval()(rows()))
        keep(Block(lambda module, x: F.alpha_dropout(x, 0.5)).eval()(rows()))
        keep(Prenet(lambda module, x: F.dropout(x, 0.5)).eval()(rows()))
        keep(F.dropout(rows(), 0.5))
        model, given = Block(lambda module, x: F.dropout(x, 0.5)).eval(), rows()
        keep(torch.stack([model(given) for _ in range(5)]).var(0))


    def layers_out_of_reach():
        def build(module, x):
            return nn.Dropout(0.5)(x)  # DET303

        keep(Block(build).eval()(rows()))
        layers = {"norm": [nn.BatchNorm1d(8)]}
        model = Block(lambda module, x: module.hidden["norm"][0](x))
        model.hidden = layers  # DET303
        keep(model.eval()(rows()))


    def layers_in_a_list_that_are_registered_or_switched_too():
        model = Block(lambda module, x: module.listed[0](x))
        model.listed = [nn.Dropout(0.5)]
        model.listed[0].eval()
        keep(model.eval()(rows()))
        model.listed = [nn.Dropout(0.5)]
        model.registered = nn.ModuleList(model.listed)
        keep(model.eval()(rows()))


    def draws_that_reach_no_result():
        name = f"run-{np.random.randint(1000)}"
        time.sleep(«pause|np.random.rand()» / 1000)
        tag = "".join(np.random.choice(list(string.ascii_letters), 4))
        assert name != tag
        results.append([early, random.random(), np.random.default_rng(0).random()])


    def a_state_that_is_put_back_is_no_seed():
        np.random.set_state(np.random.get_state())
        noise = np.random.rand(3)  # DET501
        assert (noise + np.random.rand(3)).sum() > 0
        np.random.seed(0)
        results.append(pickle.loads(pickle.dumps(np.random.rand))())
        results.append(copy.deepcopy(random.uniform)(0, 1))


    def exported():
        program = torch.export.export(dropping().eval(), (rows(),))
        keep(program.module()(rows()))
        keep(torch.fx.symbolic_trace(dropping().eval())(rows()))
        keep(torch.func.vmap(dropping().eval())(rows()))


    for name in sys.argv[2:]:
        globals()[name]()
    results += [torch.get_rng_state().tolist(), random.random()]
    with open(sys.argv[1], "w") as file:
        file.write(hashlib.sha1(repr(results).encode()).hexdigest())
"""

LIBRARY = """
    import torch.nn.functional as F
    from torch import nn


    class Noisy(nn.Module):
        def forward(self, x):
            return F.dropout(x, 0.5)


    def load_pretrained():
        return nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.1), nn.Linear(8, 8)).eval()
"""

_HELPERS = ("rows", "dropping", "normalising")
CASES = [name for name in re.findall(r"^    def (\w+)\(\):", MAIN, re.M) if name not in _HELPERS]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {"main.py": MAIN, "site-packages/library.py": LIBRARY}
    static = {
        **{name: flag("DET201", confidence="low") for name in ("probe", "doubtful")},
        **{name: flag("DET201") for name in ("teacher", "certain")},
        "tuned": flag("DET202", confidence="low"),
        "pause": flag("DET501", "numpy.random.rand", confidence="low"),
    }
    project = Project(tmp_path_factory.mktemp("discovery"), files, **static)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(project.root / "site-packages"))
        subprocess.run([PYTHON, "main.py", "plain.txt", *CASES], cwd=project.root, check=True)
        project.run = project.confirm("python", "main.py", "observed.txt", *CASES)
    assert project.run.failure is None
    return project


def findings_in(project, case):
    return [f for f in project.run.discovered if f.scope.partition(".")[0] == case]


def test_each_marked_line_has_its_finding_and_no_other_line_has_one(project):
    lines = (project.root / "main.py").read_text().splitlines()
    marked = {(line.strip(), line[-6:]) for line in lines if re.search(r"# DET\d+$", line)}
    found = {(lines[f.place.line - 1].strip(), f.code) for f in project.run.discovered}
    assert found == marked
    assert {f.verdict.status for f in project.run.discovered} == {"confirmed"}


def test_the_program_computes_the_same_bits(project):
    assert (project.root / "observed.txt").read_text() == (project.root / "plain.txt").read_text()


def test_a_finding_cites_the_switch_the_constructor_and_the_read(project):
    [finding] = findings_in(project, "scored_without_eval")
    switch, built, _, read = finding.related
    assert (switch.place, read.place) == (project.places["switched"], project.places["read"])
    assert (
        "nn.Sequential("
        in (project.root / "main.py").read_text().splitlines()[built.place.line - 1]
    )
    assert "`dropout` in Dropout drew random numbers at a rate of 0.5" in finding.verdict.evidence


def test_training_in_eval_mode_cites_the_validation(project):
    [finding] = findings_in(project, "trained_on_after_validation")
    assert finding.related[0] == (project.places["left"], "last put in eval mode here")


def test_what_becomes_of_a_result_settles_a_static_finding(project):
    project.run.expect("teacher", "inconclusive", "went into a loss")
    project.run.expect("probe", "inconclusive", "nothing read its result")
    project.run.expect("tuned", "inconclusive", "had chosen this mode")
    project.run.expect("pause", "inconclusive", "a pause")
    project.run.expect("doubtful", "confirmed")
    project.run.expect("certain", "confirmed")
