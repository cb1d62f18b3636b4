"""Files are compared by what they hold. The real libraries write them."""

import argparse
import datetime
import gzip
import io
import json
import os
import pickle
import time
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.dynamic.results.blobs import Blob
from detlint.dynamic.results.formats import compare_contents
from detlint.dynamic.results.noise import Noise

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
NOISE = Noise()


def told(first, second, name="file", noise=NOISE):
    data = (each.encode() if isinstance(each, str) else each for each in (first, second))
    found = compare_contents(name, *map(Blob.of_bytes, data), noise)
    return found and f"{found.where}: {found.how}"


def written(save, *args, **options):
    file = io.BytesIO()
    save(file, *args, **options)
    return file.getvalue()


def checkpoint(value, **options):
    return written(lambda file: torch.save(value, file, **options))


def safetensors(tensors):
    return pytest.importorskip("safetensors.torch").save(tensors)


WRITERS = {
    "zip": checkpoint,
    "legacy": lambda value: checkpoint(value, _use_new_zipfile_serialization=False),
    "pickle": pickle.dumps,
    "safetensors": safetensors,
    "npz": lambda value: written(np.savez, **{k: v.numpy() for k, v in value.items()}),
    "compressed": lambda v: written(np.savez_compressed, **{k: t.numpy() for k, t in v.items()}),
    "object npy": lambda value: written(np.save, {k: v.numpy() for k, v in value.items()}),
    "arrays 2": lambda value: pickle.dumps({k: v.numpy() for k, v in value.items()}, 2),
    "arrays 5": lambda value: pickle.dumps({k: v.numpy() for k, v in value.items()}, 5),
    "gzip": lambda value: gzip.compress(pickle.dumps(value)),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_the_first_key_that_differs_is_named_with_the_size_of_the_difference(write):
    def weights(change):
        second = torch.arange(600.0).view(20, 30)
        second[3, 4:6] += change
        return {"a.bias": torch.ones(3), "b.weight": second}

    assert told(write(weights(0)), write(dict(reversed(weights(0).items())))) is None
    assert told(write(weights(0)), write(weights(0.25))) == (
        "`b.weight`: 2 of the 600 values of this float32[20, 30] differ, by up to 0.25"
    )


DTYPES = [torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.int64, torch.uint16]


@SEEDED
@given(st.sampled_from(DTYPES), st.permutations(range(3)), st.integers(1, 2), st.data())
def test_a_view_differs_exactly_when_torch_says_so(dtype, order, step, data):
    base = torch.arange(60).view(3, 4, 5)
    other = base.clone()
    other.view(-1)[data.draw(st.integers(0, 59))] += 4
    first, second = (each.to(dtype).permute(order)[1:, ::step] for each in (base, other))
    if data.draw(st.booleans()):
        second = second.contiguous()
    found = told(checkpoint(first), checkpoint(second))
    assert (found is None) == torch.equal(first, second)
    assert found is None or found.endswith("differs, by up to 4")


LEAVES = st.none() | st.integers(-999, 999) | st.floats(-9, 9) | st.text("abc", max_size=3)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text("xyz"), inner), max_leaves=6
)


@SEEDED
@given(VALUES, VALUES, st.integers(2, 5))
def test_plain_values_differ_exactly_when_python_says_so(first, second, protocol):
    assert told(pickle.dumps(first, 2), pickle.dumps(first, protocol)) is None
    assert told(json.dumps(first), json.dumps(first, indent=1, sort_keys=True), "a.json") is None
    assert (told(pickle.dumps(first), pickle.dumps(second, protocol)) is None) == (first == second)
    assert (told(json.dumps(first), json.dumps(second), "a.json") is None) == (first == second)


@SEEDED
@given(st.sampled_from(sorted(WRITERS)), st.integers(0), st.integers(0, 255), st.integers(0))
def test_a_damaged_file_is_a_difference_and_no_crash(kind, place, byte, cut):
    whole = WRITERS[kind]({"weight": torch.ones(5)})
    damaged = bytearray(WRITERS[kind]({"weight": torch.full((5,), 2.0)}))
    # A writer's output can vary in length, so the draws must not depend on that.
    damaged[place % len(damaged)] = byte
    assert told(whole, bytes(damaged))
    assert told(bytes(damaged[: cut % (len(damaged) + 1)]), whole)


def test_a_whole_training_state():
    def state(rate=0.1, score=0.5, bias=0.0, names=("a", "b")):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(2, 2))
        model[0].bias.data += bias
        model.owner = [model]
        return checkpoint({
            "model": model,
            "options": argparse.Namespace(rate=rate, names=set(names)),
            "score": np.float64(score),
            "missing": torch.tensor([float("nan")]),
            "saved": datetime.datetime.now(),
            "train_time": time.perf_counter(),
        })  # fmt: skip

    assert told(state(), state(names=("b", "a"))) is None
    assert told(state(), state(rate=0.2)).startswith("`options.rate`: run 1 has `0.1`")
    assert told(state(), state(score=0.75)).endswith("a difference of 0.25")
    assert told(state(), state(bias=1.0)).startswith("`model.0._parameters.bias`: 2 of the 2")
    assert told(state(), state(names="c")).startswith("`options.names`")


def test_nothing_in_a_pickle_is_run(tmp_path):
    class Trap:
        def __init__(self, name):
            self.name = name

        def __reduce__(self):
            return os.mkdir, (str(tmp_path / self.name),)

    assert told(checkpoint(Trap("a")), checkpoint(Trap("b")))
    assert told(written(np.save, [Trap("a")]), written(np.save, [Trap("b")]))
    assert list(tmp_path.iterdir()) == []


def test_memory_does_not_grow_with_a_checkpoint(tmp_path):
    weight = torch.zeros(16 << 20)
    torch.save({"weight": weight}, tmp_path / "1")
    weight[-1] = 1
    torch.save({"weight": weight}, tmp_path / "2")
    tracemalloc.start()
    try:
        found = compare_contents("", *(Blob.of_file(str(tmp_path / n)) for n in "12"), NOISE)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.how.startswith("1 of the 16,777,216 values")
    assert peak < 32 << 20


def test_arrays_of_other_shapes_and_orders():
    rows = np.arange(6).reshape(2, 3)
    assert told(written(np.save, rows), written(np.save, np.asfortranarray(rows))) is None
    assert told(written(np.save, rows), written(np.save, rows.T)) == (
        ": run 1 has int64[2, 3] and run 2 has int64[3, 2]"
    )


def test_tables():
    table = "epoch,epoch_time,loss\n1,{},0.50\n2,3.1,{}\n".format
    assert told(table(2.0, "0.25"), table(2.7, "2.5e-1"), "log.csv") is None
    assert told(table(2.0, 0.25), table(2.7, 0.5), "log.csv") == (
        "row 2, column `loss`: run 1 has `0.25` and run 2 has `0.5`, a difference of 0.25"
    )
    assert told("1\t2\n", "1\t3\n", "a.tsv").startswith("row 1, column 2:")
    assert told("a\n1\n", "a\n1\n2\n", "a.csv") == "line 3: only run 2 has this row"


def test_json():
    def log(loss, seconds):
        return json.dumps({"log": [{"train_runtime": seconds, "loss": loss}]})

    assert told(log(1, 2.5), log(1, 2.7), "a.json") is None
    assert told(log(1, 2.5), log(1.5, 2.7), "a.json").startswith("`log[0].loss`: run 1 has `1`")
    names = '{{"{}": ["{}", "{}"]}}'.format
    assert told(names("target_modules", *"qv"), names("target_modules", *"vq"), "a.json") is None
    assert told(names("classes", *"qv"), names("classes", *"vq"), "a.json")
    assert told(log(1, 2), log(2, 2), "a.json", Noise(['"loss"'])) is None
    assert told(f"{{}}\n{log(1, 2)}", f"{{}}\n{log(2, 3)}", "a.jsonl").startswith("line 2, `log[0]")


# Each line is filled in with two numbers.
NO_DIFFERENCE = [
    "[2026-03-01 10:02:1{0},48{0}][main][INFO] - loss 0.5",
    "2026-03-0{0}T10:02:11.123{0}56Z done",
    "I0301 10:02:1{0}.123456 1402{0} train.py:12] loss 0.5",
    "Sun Mar  1 10:02:1{0} 2026",
    "saved to outputs/20260301_10021{0}/model.pt",
    "epoch 1 took {0}.2s, loss 0.5",
    "finished in {0}.25 seconds",
    "Training complete in {0}m 1{0}s",
    "Elapsed: 0:00:0{0}.123456",
    "time: {0}.31 loss: 0.5",
    "{{'train_runtime': {0}.5, 'train_samples_per_second': 1{0}.1, 'train_loss': 0.5}}",
    "{{'eval_loss': '0.7', 'eval_runtime': '0.00{0}', 'eval_samples_per_second': '1.{0}e+04'}}",
    "step 5 | 1,2{0}0 tokens/s | {0}.5 ms/batch",
    " {0}0%|##   | {0}/10 [00:0{0}<00:01, {0}.1it/s]\r100%|#####| 10/10 [00:0{0}<00:00, {0}.2it/s]",
    " {0}0%|##   | {0}/10 [00:0{0}<00:01, {0}.1it/s]epoch 1 loss 0.5",
    "5/5 \x1b[32m━━━━━━━━\x1b[0m {0}s {0}ms/step - loss: 0.5",
    "<Net object at 0x7f3c2d1bc69{0}>",
    "cache in /tmp/tmpab3_xk1{0}/data",
    f"started {int(time.time()) // 10}{{0}}.25",
]
DIFFERENCES = [
    "[2026-03-01 10:02:11,480][main][INFO] - loss 0.{0}",
    "2026-03-01 10:02:11 0.{0}25",
    "epoch 1 took 1.2s, loss 0.{0}",
    "max 0.{0} min 0.1",
    "loss 0.{0} sec: 3",
    "{0}5 samples",
    "best step {0}",
    "lifetime {0}.5",
    "timestep {0}",
    "beta {0}.5",
    "accuracy {0}0%",
    "seed 123456789{0}",
    "checksum 4f2a9c{0}b77d0e1aa4f2a9c1b77d0e1aa",
    "correct: 1{0}/20",
    "0.2026030110021{0}",
    "100%|#####| 10/10 [00:01<00:00, 9.2it/s]loss 0.{0}",
    "5/5 ━━━━━━━━ 1s 3ms/step - loss: 0.{0}",
    "{{'train_runtime': 1.5, 'train_loss': 0.{0}}}",
]


@pytest.mark.parametrize("line", NO_DIFFERENCE)
def test_times_and_progress_bars_are_no_difference(line):
    assert told(line.format(1), line.format(2)) is None


@pytest.mark.parametrize("line", DIFFERENCES)
def test_results_beside_them_are(line):
    assert told(f"start\n{line.format(1)}", f"start\n{line.format(2)}").startswith("line 2: run 1")


def test_text():
    assert told("loss 0.5\n", "loss 0.75\n").endswith("`loss 0.75`, a difference of 0.25")
    assert told("a\nb\n", "b\na\n").endswith("the lines are the same, in another order")
    assert told("a\n", "a\nb\n") == "line 2: only run 2 goes on, with `b`"
    assert told("a\n", "id 7\na\n", noise=Noise(["^id "])) is None
    assert told(b"\0ab", b"\0ac") == "byte 3: the bytes differ"
