"""Rewrites the tables at the end of docs/ops.md from the catalog: `python scripts/ops_table.py`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from detlint.catalog import load_catalog
from detlint.catalog.schema import ALWAYS, Op

PAGE = Path(__file__).resolve().parent.parent / "docs" / "ops.md"
MARKER = "<!-- scripts/ops_table.py writes the rest of this page. -->\n"
HEADER = "| Row | Calls | Where | Condition | Varies | In deterministic mode | Rule | Remedy |"
RULE_BY_MODE = {"raises": "DET101", "switches": "DET102", "silent": "DET103", "harmless": "none"}
RULE_BY_REPORT = {"program": "DET104", "memory": "DET105", "workspace": "DET405", "never": "none"}
SHORT_PREFIXES = {
    "torch.nn.functional.": "F.",
    "torch.nn.": "nn.",
    "torch.Tensor.": "Tensor.",
    "tensorflow.": "tf.",
    "jax.Array.at.": "x.at[i].",
}
# Libraries that share a switch other than torch's share a table.
HEADINGS = {"tf.mode": "TensorFlow and Keras", "xla.mode": "JAX and Flax"}
DEVICES = {"cuda": "CUDA", "cpu": "CPU", "both": "CPU and CUDA"}


def short(spelling: str) -> str:
    for prefix, replacement in SHORT_PREFIXES.items():
        if spelling.startswith(prefix):
            return replacement + spelling.removeprefix(prefix)
    return spelling


def history(row: Op) -> str:
    """What the mode does to the op, newest release first."""
    also = f", if `{row.also_needs}` is on too" if row.also_needs else ""
    steps = [row.under_mode + also]
    later = row.under_mode
    for older in reversed(row.older):
        mode = older.under_mode or row.under_mode
        if mode != later:
            steps.append(f"{mode} before {older.before}")
        later = mode
    return "; ".join(steps)


def cells(row: Op) -> list[str]:
    rule = RULE_BY_REPORT.get(row.report) or RULE_BY_MODE[row.under_mode]
    if row.confidence != "high" and rule != "none":
        rule += f", {row.confidence}"
    return [
        f"`{row.id}`",
        " ".join(f"`{short(call)}`" for call in row.calls),
        f"{DEVICES[row.device]}, {row.phase}",
        "" if row.when == ALWAYS else f"`{row.when}`",
        row.varies if row.varies_when == ALWAYS else f"if `{row.varies_when}`",
        history(row),
        rule,
        row.remedy,
    ]


def tables() -> Iterator[str]:
    libraries: dict[str, list[Op]] = {}
    for row in load_catalog().ops:
        name = row.calls[0].partition(".")[0].removesuffix("_interface")
        libraries.setdefault(HEADINGS.get(row.switch, name), []).append(row)
    for name in sorted(libraries, key=lambda n: (n != "torch", n in HEADINGS.values(), n)):
        yield f"\n## {name}\n\n{HEADER}\n{'|---' * (HEADER.count('|') - 1)}|\n"
        yield from (f"| {' | '.join(cells(row))} |\n" for row in libraries[name])


def current_page() -> str:
    prose = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return prose + MARKER + "".join(tables())


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
