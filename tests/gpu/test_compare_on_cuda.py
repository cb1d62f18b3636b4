"""`--compare-runs` on a CUDA device. `# here` marks the line that the report must name."""

import sys
import textwrap

import pytest
import torch

from detlint.dynamic.compare import CompareSettings, compare_runs
from detlint.dynamic.observer.tracing.fingerprint import CHUNK_WORDS, device_digest
from detlint.dynamic.options import RunOptions

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]
two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")

START = """\
import os, torch
from torch import nn
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.set_num_threads(1)
torch.manual_seed(0)
# Until CUDA starts, seeds are queued, and `manual_seed` wins whatever their order.
torch.cuda.init()
"""


class Project:
    def __init__(self, root):
        self.script = root / "train.py"

    def compare(self, source):
        self.script.write_text(START + textwrap.dedent(source), encoding="utf-8")
        options = RunOptions((sys.executable, str(self.script)), timeout=150)
        return compare_runs(self.script.parent, options, CompareSettings(), [], None)

    def difference(self, source):
        outcome = self.compare(source)
        assert outcome.failure is None
        (finding,) = outcome.findings
        line = self.script.read_text(encoding="utf-8").splitlines()[finding.place.line - 1]
        assert finding.place.path == "train.py" and line.endswith("# here"), finding
        return finding

    def identical(self, source):
        outcome = self.compare(source)
        assert (outcome.findings, outcome.failure) == ([], None)
        return outcome


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def test_the_device_computes_the_same_digest_as_the_cpu():
    values = torch.randn(2 * CHUNK_WORDS + 3).half()
    assert device_digest(values.cuda()) == device_digest(values)
    assert device_digest(values.cuda()[1:]) == device_digest(values[1:])


def test_atomic_adds_in_the_backward_pass(project):
    finding = project.difference("""
        table = torch.randn(100, device="cuda", requires_grad=True)
        rows = table.index_select(0, torch.randint(100, (2_000_000,), device="cuda"))  # here
        rows.backward(torch.randn_like(rows))
        """)
    assert "the same inputs gave another output" in finding.message
    assert finding.verdict.device == "cuda"


def test_the_devices_own_generator(project):
    finding = project.difference("""
        torch.cuda.seed()
        torch.rand(8)
        torch.rand(8, device="cuda")  # here
        """)
    assert "the random generator's state differed" in finding.message


def test_forked_workers_and_pinned_batches_after_cuda_has_started(project):
    finding = project.difference("""
        import time

        class Uneven(torch.utils.data.Dataset):
            def __len__(self):
                return 8
            def __getitem__(self, index):
                noise = int.from_bytes(os.urandom(3), "little") if index == 6 else 0
                return {"image": torch.full((4,), float(noise))}  # here

        started = time.time()
        model = nn.Linear(4, 4).cuda()
        options = dict(num_workers=2, pin_memory=True, multiprocessing_context="fork")
        for batch in torch.utils.data.DataLoader(Uneven(), 2, **options):
            model(batch["image"].cuda(non_blocking=True)).sum().backward()
        """)
    assert "step 4, loader worker 1: other data came in" in finding.message


def test_copies_to_the_cpu_are_read_once_they_are_complete(project):
    outcome = project.identical("""
        import ctypes
        values = torch.randn(1 << 24, device="cuda")
        pinned = torch.empty(1 << 24, pin_memory=True)
        for stream in (torch.cuda.current_stream(), torch.cuda.Stream()) * 4:
            # A read that came too early would find other leftovers in each run.
            for end in (0, pinned.nbytes - 64):
                ctypes.memmove(pinned.data_ptr() + end, os.urandom(64), 64)
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                pinned.copy_(values, non_blocking=True)
                fresh = values.to("cpu", non_blocking=True)
            stream.synchronize()
            assert torch.equal(pinned, fresh)
        """)
    assert outcome.notes == ()


def test_deterministic_mixed_precision_training_is_identical(project):
    outcome = project.identical("""
        torch.use_deterministic_algorithms(True)
        # Otherwise the mode would fill what the kernels leave unwritten.
        torch.utils.deterministic.fill_uninitialized_memory = False
        layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten(2)
        encoder = nn.TransformerEncoderLayer(64, 2, 64, batch_first=True)
        model = nn.Sequential(*layers, encoder, nn.LSTM(64, 8, 2, dropout=0.1)).cuda()
        first, *rest = model.parameters()
        optimizers = torch.optim.AdamW(rest, fused=True), torch.optim.SGD([first], 0.1, 0.9)
        scaler = torch.amp.GradScaler("cuda")
        for step in range(4):
            with torch.autocast("cuda", torch.float16, enabled=step > 0):
                loss = model(torch.randn(4, 3, 10, 10, device="cuda"))[0].float().square().mean()
            scaler.scale(loss).backward()
            for optimizer in optimizers:
                scaler.step(optimizer)
                optimizer.zero_grad()
            scaler.update()
        with torch.inference_mode():
            model.eval()(torch.randn(4, 3, 10, 10, device="cuda"))
        """)
    assert outcome.operations > 300


def test_what_attention_kernels_leave_unwritten_is_no_difference(project):
    outcome = project.identical("""
        from torch.nn.attention import SDPBackend, sdpa_kernel
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False

        def litter():
            # The next allocations find these bytes, which the observer has not seen.
            with torch.utils._python_dispatch._disable_current_modes():
                value = float(int.from_bytes(os.urandom(3), "little"))
                [torch.full((size,), value, device="cuda") for size in (128, 1024, 16384) * 8]

        for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
            for rate in (0.0, 0.1):
                query = torch.randn(2, 2, 45, 32, device="cuda").half().requires_grad_()
                litter()
                with sdpa_kernel([backend, SDPBackend.MATH]), torch.autograd.graph.save_on_cpu():
                    result = nn.functional.scaled_dot_product_attention(
                        query, query, query, dropout_p=rate
                    )
                result.sum().backward()
        """)
    assert outcome.operations > 20


def test_unseeded_weights_are_followed_into_cudnns_flat_buffer(project):
    finding = project.difference("""
        torch.seed()
        model = nn.LSTM(8, 8)  # here
        model.cuda()(torch.ones(3, 2, 8, device="cuda"))
        """)
    assert "when it drew initial weights" in finding.message


def test_a_graph_is_captured_and_replayed(project):
    outcome = project.identical("""
        given = torch.ones(8192, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = given * 2
        for value in (3.0, 4.0):
            given.fill_(value)
            graph.replay()
            assert result.max().item() == 2 * value
        """)
    assert outcome.operations >= 5


def test_a_device_side_assert_is_the_programs_failure(project, capfd):
    outcome = project.compare("""
        table = torch.ones(2, 4, device="cuda")
        print(nn.functional.embedding(torch.tensor([7], device="cuda"), table).sum().item())
        """)
    assert outcome.findings == [] and outcome.failure is not None
    assert "device-side assert" in capfd.readouterr().err


def test_fully_sharded_training_over_nccl_is_identical(project):
    outcome = project.identical("""
        from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard
        os.environ["NCCL_SOCKET_IFNAME"] = "lo"
        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
        layers = lambda: nn.Sequential(nn.Linear(8, 15), nn.ReLU(), nn.Linear(15, 4)).cuda()
        sharded = layers()
        for part in (sharded[0], sharded[2], sharded):
            fully_shard(part, offload_policy=CPUOffloadPolicy())
        for model in (sharded, nn.parallel.DistributedDataParallel(layers())):
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for _ in range(3):
                model(torch.randn(4, 8, device="cuda")).sum().backward()
                optimizer.step()
                optimizer.zero_grad()
        torch.distributed.destroy_process_group()
        """)
    assert outcome.operations > 50


def test_a_race_in_a_replica_is_placed_at_its_forward_line(project):
    finding = project.difference("""
        class Lookup(nn.Module):
            def forward(self, table, index):
                rows = table.sin().index_select(0, index)  # here
                return rows.cos()

        table = torch.randn(100, device="cuda", requires_grad=True)
        index = torch.randint(100, (2_000_000,), device="cuda")
        inputs = [(table.exp().sqrt().neg(), index), (table.tan(),)]
        outputs = nn.parallel.parallel_apply([Lookup(), nn.Tanh()], inputs, devices=[0, 0])
        joined = torch.cat(outputs)
        joined.backward(torch.randn_like(joined))
        """)
    assert "in the backward pass of `index_select`" in finding.message


@two_gpus
def test_a_draw_in_data_parallels_second_replica(project):
    finding = project.difference("""
        class Net(nn.Linear):
            def forward(self, x):
                return nn.functional.dropout(super().forward(x))  # here

        model = nn.DataParallel(Net(8, 64).cuda(), [0, 1])
        for step in range(1, 4):
            if step == 3:
                torch.cuda.default_generators[1].seed()
            model(torch.ones(4, 8, device="cuda")).sum().backward()
        """)
    assert "step 3: the random generator's state differed" in finding.message
