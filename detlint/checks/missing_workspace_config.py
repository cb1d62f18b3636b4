"""DET405: deterministic mode on a GPU without the cuBLAS variable, on a torch that needs it."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.environment_values import variables_in
from detlint.catalog.schema_switches import Variable
from detlint.checks.story import finding_at
from detlint.checks.switch_story import is_in_a_test, is_part_of_unseen_program
from detlint.checks.unported import Observation
from detlint.domains.common import conditions
from detlint.domains.common.journal import journal
from detlint.domains.switches.changes import Change, SwitchChanges
from detlint.domains.switches.environment import Environment
from detlint.domains.switches.switch_state import TORCH_MODE, WORKSPACE
from detlint.interp.run import Run
from detlint.state.sites import Site


def _variable(run: Run) -> Variable:
    return next(one for one in variables_in(run.catalog).values() if one.switch == WORKSPACE)


def needs_workspace(run: Run) -> bool:
    return bool(conditions.holds(run, _variable(run).when, {}, ""))


def check(run: Run) -> Iterator[Observation]:
    log = run.domain(SwitchChanges)
    requests = [c for c in log.changes if c.name == TORCH_MODE and c.value and not c.restores]
    if not requests or not needs_workspace(run) or log.is_ever_on(WORKSPACE):
        return
    variable = _variable(run)
    # One that is late, misspelt or wrong has a finding of its own.
    if any(one.variable is variable for one in run.domain(Environment).assignments):
        return
    for request in requests:
        product = _product_under(run, log, request)
        if product is None and run.entry.is_program:
            continue
        # A file that names the variable checks it, or tells its users to set it.
        is_doubtful = product is None or variable.name in request.site.file.text.code
        is_doubtful |= is_in_a_test(request.site)
        outcome = "raises" if request.value == 2 else "warns"
        version = ".".join(map(str, run.project.torch_version))
        finding = finding_at(
            request.site,
            "DET405",
            "low" if is_doubtful or is_part_of_unseen_program(run, request.site) else "medium",
            [
                (product, "a matrix product runs here"),
                (journal(run).gpu_use, "the GPU is used here"),
            ],
            message=(
                f"on torch {version} a matrix product on a GPU {outcome} in deterministic mode"
                f" unless `{variable.name}` is set, and this program does not set it"
            ),
            help=f'add `os.environ.setdefault("{variable.name}", ":4096:8")` before any work',
            subject=request.spelling,
        )
        yield Observation(finding, is_open=True)
        return


def _product_under(run: Run, log: SwitchChanges, request: Change) -> Site | None:
    facts = journal(run)
    if run.entry.is_program and not facts.gpu_use:
        return None
    for use in facts.op_uses:
        if use.row.report == "workspace" and request.site in use.switch_values.values():
            return use.site
    # A model whose layers are out of sight is all but sure to have one.
    is_left_on = not any(
        one.name == TORCH_MODE and one.value == 0
        for one in log.later_than(request)
        if one.replaces(request.site)
    )
    unseen = [site for _, site in facts.built_models] + [c.site for c in facts.model_calls]
    return unseen[0] if unseen and facts.gpu_use and is_left_on else None
