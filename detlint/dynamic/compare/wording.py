"""Tells the story of a difference: where, why, and what to do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from detlint.base.finding import Finding, Place, Related, Verdict
from detlint.dynamic.compare.citations import citations
from detlint.dynamic.compare.draws import blamed_draw, unseeded_makers
from detlint.dynamic.compare.evidence import Run
from detlint.dynamic.compare.places import place_of
from detlint.dynamic.discovery.places import shares_a_line
from detlint.dynamic.supervisor import Record

_LOADERS = ("loader", "unordered-loader")
_SOURCES = {
    "values": "from Python or NumPy",
    "array": "from a NumPy array",
    "number": "as a Python number",
    "file": "from a file",
    "loader": "from a DataLoader",
    "unordered-loader": "from a DataLoader",
    "collective": "from another rank",
    "left-out": "from an operation that was not compared",
    None: "from outside torch",
}
_HELP_FOR_SOURCE = {
    "file": "check that the file has the same contents in every run, and is chosen in the same way",
    "unordered-loader": "remove `in_order=False`, which lets timing decide the order of batches",
    "collective": (
        "no rank had differed before, so look at the order of the reduction (pin NCCL_ALGO and "
        "NCCL_PROTO), and at ranks on other machines"
    ),
    "left-out": "compare again without --only-ops and --skip-ops to find where it starts",
}
_GENERATORS = {
    "random": ("Python's `random`", "`random.seed(...)`"),
    "numpy": ("NumPy's global generator", "`numpy.random.seed(...)`"),
}
_EXCUSES = {
    "timing": "values that differ at {} were taken for timings, as they never reached the model",
    "unwritten": "uninitialised memory from {} differs, but never reached a result",
    "initial-weights": "the initial weights from {} differ, but were replaced before any use",
}


def finding_for(
    difference: Record, run: int, root: Path, static_findings: Sequence[Finding]
) -> Finding:
    """The DET901 for a difference between run 1 and run `run`."""
    place = place_of(difference["place"], root)
    related = [Related(place_of(at, root), text) for at, text in _related(difference)]
    related = list({item.place: item for item in related if item.place != place}.values())
    draw = blamed_draw(difference)
    if draw is not None and not shares_a_line(drawn := place_of(draw["place"], root), [place]):
        others = (item for item in related if item.place != drawn)
        place, related = drawn, [Related(place, "what it drew takes effect here"), *others]
    if draw is not None and draw["generator"] == "own":
        makers = (place_of(maker["place"], root) for maker in unseeded_makers(difference))
        apart = (maker for maker in makers if not shares_a_line(maker, [place]))
        related += [Related(maker, "this generator has no seed") for maker in apart]
    cited = citations(difference, [place, *(item.place for item in related)], static_findings)
    cause, advice = _cause_and_help(difference, run)
    if draw is not None:
        cause, advice = _with_draw(draw, cause, advice)
    evidence = f"run {run} first differs from run 1 at operation {difference['number']:,}"
    if "result" in difference:
        evidence += f", whose result is {difference['result']}"
    return Finding(
        code="DET901",
        confidence="high",
        place=place,
        message=f"runs diverge at {_position(difference)}: {cause}",
        help=advice,
        related=(*cited, *related),
        subject=difference["op"],
        verdict=Verdict("confirmed", evidence, difference.get("device"), difference.get("torch")),
    )


def _with_draw(draw: Record, cause: str, advice: str) -> tuple[str, str]:
    if draw["generator"] == "own":
        return (
            f"{cause}; it is from this generator, which has no seed",
            "pass a seed to `default_rng`: no global seed reaches its generator",
        )
    return f"{cause}; this line drew from it, with `{draw['function']}`", advice


def notes_for(run: Run, root: Path) -> Iterator[str]:
    """What a run that counts as identical did not compare, once for each reason."""
    if any(remark["kind"] == "compiles" for remark in run.remarks):
        yield "torch.compile was turned off, so compiled kernels were not compared"
    for excuse, sentence in _EXCUSES.items():
        places = [r["place"] for r in run.remarks if r.get("excuse") == excuse]
        if places:
            yield sentence.format(_path_and_line(place_of(places[0], root)))


def _path_and_line(place: Place) -> str:
    return f"{place.path}:{place.line}"


def _familiar(op: str) -> str:
    return "torch.tensor" if op == "lift_fresh" else op


def _position(difference: Record) -> str:
    text = f"`{_familiar(difference['op'])}`"
    if difference.get("forward_op"):
        text += f" in the backward pass of `{difference['forward_op']}`"
    elif difference.get("backward"):
        text += " in the backward pass"
    module, kind = difference.get("module"), difference.get("module_class")
    if module:
        text += f" in `{module}`" + ("" if module == kind else f" ({kind})")
    for name, label in (("step", "step"), ("rank", "rank"), ("worker", "loader worker")):
        if difference.get(name) is not None:
            text += f", {label} {difference[name]}"
    return text


def _related(difference: Record) -> Iterator[tuple[Sequence[object], str]]:
    for caller in difference.get("callers", ()):
        starts_backward = difference.get("forward_op")
        yield caller, "the backward pass starts here" if starts_backward else "called from here"
    if used := difference.get("used"):
        yield used["place"], "the values that differ are used here"
    if instead := difference.get("instead"):
        yield instead["place"], f"run 1 went on with `{_familiar(instead['op'])}` here"
    if read_out := difference.get("read_out"):
        yield read_out, "this value differs too, and Python has read it"
    if seed := difference.get("worker_seed"):
        yield seed, "the seed that this loader gives its workers differs"


def _cause_and_help(difference: Record, run: int) -> tuple[str, str]:
    cause = difference["cause"]
    if cause == "kernel":
        return (
            "the same inputs gave another output, so the kernel is not deterministic",
            _kernel_help(difference),
        )
    if cause == "seed":
        doing = ""
        if difference["activity"] in _LOADERS:
            doing = " when a DataLoader drew from it"
        elif difference["weights"]:
            doing = " when it drew initial weights"
        elif cure := _dropout_help(difference):
            return "dropout drew random numbers during inference", cure
        return f"the random generator's state differed{doing}", _seed_help(difference)
    if cause == "memory":
        return (
            "uninitialised memory reached a result",
            "fill all of the tensor before it is read, or allocate it with `torch.zeros`. If code "
            "outside torch fills it, that code wrote other values",
        )
    if cause == "data":
        source = difference["source"]
        text = f"other data came in {_SOURCES[source]}"
        if difference["activity"] in _LOADERS and source not in _LOADERS:
            text += " while the data set made a sample"
        text += _generator_evidence(difference)
        return text, _HELP_FOR_SOURCE.get(source) or _outside_help(difference, "these values")
    instead = difference.get("instead")
    if cause == "ended":
        contrast = f"run {run} ended before it"
    elif instead is None:
        contrast = "run 1 had ended by then"
    else:
        contrast = f"run 1 ran `{_familiar(instead['op'])}`" + " elsewhere" * (
            instead["op"] == difference["op"]
        )
    text = f"the program took another path ({contrast}){_generator_evidence(difference)}"
    return text, _outside_help(difference, "the branch or the loop just before this line")


def _kernel_help(difference: Record) -> str:
    if "." in difference["op"]:
        return "this operator is not torch's own: look for atomic adds or shared state in it"
    on_cuda = difference["device"] == "cuda"
    if difference["debug_mode"]:
        if on_cuda and difference["benchmark"] and "conv" in difference["op"]:
            return "turn `torch.backends.cudnn.benchmark` off: it picks each run's kernel by timing"
        if on_cuda and difference["debug_mode"] == 1 and "attention" in difference["op"]:
            return "remove `warn_only=True`, with which attention keeps its faster kernel"
        return "deterministic mode is on but does not fix this kernel: use another operation"
    advice = "call `torch.use_deterministic_algorithms(True)` at the start of the program"
    if on_cuda:
        advice += ", and leave `torch.backends.cudnn.benchmark` off"
    return advice


def _dropout_help(difference: Record) -> str | None:
    """None where the dropout is meant: in training, or switched on by itself for sampling."""
    setting = difference.get("dropout")
    if setting is None:
        return None
    wrong = "A fixed random state would only make the wrong result repeat"
    if not setting["layer_trains"]:
        return (
            "the module is in eval mode, and this call ignores that: pass "
            f"`training=self.training`, or a rate of 0 in eval mode. {wrong}"
        )
    if setting["has_gradients"] and difference["may_train"]:
        return None
    if not setting["model_trains"]:
        return (
            "the model is in eval mode and this layer is not: register it, so that `eval()` "
            "reaches it. For Monte Carlo dropout, call `torch.manual_seed(...)` first"
        )
    advice = f"call `model.eval()` before predicting. {wrong}"
    if difference["may_train"]:
        advice += ". If this pass serves a loss, call `torch.manual_seed(...)` first instead"
    return advice


def _seed_help(difference: Record) -> str:
    if difference["own_generator"]:
        return "give the `torch.Generator` that is passed here a fixed seed, with `manual_seed`"
    if difference["worker"] is not None and not difference.get("worker_seed"):
        return "the loader's own seed is the same, so look for reseeding in `worker_init_fn`"
    advice = (
        "call `torch.manual_seed(...)` with a fixed number before this line runs, in every process"
    )
    if difference["in_thread"]:
        advice += ". Threads that draw on one device each need a `torch.Generator` of their own"
    return advice


def _generator_evidence(difference: Record) -> str:
    names = [_GENERATORS[name][0] for name in difference.get("generators", ())]
    if not names:
        return ""
    return f", and {' and '.join(names)} {'were' if names[1:] else 'was'} in another state"


def _outside_help(difference: Record, effect: str) -> str:
    calls = [_GENERATORS[name][1] for name in difference.get("generators", ())]
    if calls and difference.get("worker_seed"):
        return "call `torch.manual_seed(...)` first: a loader's workers get all their seeds from it"
    if calls:
        return f"call {' and '.join(calls)} with a fixed number at the start of the program"
    sets = "the order of a set (sort it, or fix PYTHONHASHSEED), "
    return (
        f"find what decides {effect}: {sets if difference.get('other_hash_seed', True) else ''}"
        "a directory listing (sort it), a generator without a seed, the clock, or native code"
    )
