"""Runs a copy of a notebook, and prints what its cells show. It runs in the user's Python."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

_NEEDED = ("nbclient", "ipykernel")


def main(path: str) -> None:
    if missing := [name for name in _NEEDED if importlib.util.find_spec(name) is None]:
        sys.exit(
            f"a notebook needs more packages: {sys.executable} -m pip install {' '.join(missing)}"
        )
    import nbclient
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager

    class Client(nbclient.NotebookClient):  # type: ignore[misc]
        def output(self, outputs: Any, message: Any, *others: Any) -> Any:
            _show(message["content"])
            return super().output(outputs, message, *others)

    notebook = nbformat.read(path, as_version=4)
    cells = []
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type == "code":
            name = f"{path}#{number}"
            naming = f"__import__('os').environ['IPYKERNEL_CELL_NAME'] = {name!r}"
            cells += [nbformat.v4.new_code_cell(naming), cell]
    notebook.cells = cells
    # With no folders to search, the only kernel is that of this Python.
    kernels = KernelSpecManager(kernel_dirs=[])
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=kernels)
    client = Client(notebook, manager, resources={"metadata": {"path": os.path.dirname(path)}})
    client.extra_arguments = ["--IPKernelApp.log_level=ERROR"]
    try:
        client.execute(cleanup_kc=True)
    except (nbclient.exceptions.CellExecutionError, nbclient.exceptions.DeadKernelError) as error:
        sys.exit(str(error))


def _show(content: dict[str, Any]) -> None:
    if "text" in content:
        stream = sys.stdout if content["name"] == "stdout" else sys.stderr
        print(content["text"], end="", file=stream, flush=True)
    elif "text/plain" in content.get("data", ()):
        print(content["data"]["text/plain"], flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
