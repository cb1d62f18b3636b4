"""Runs a project before and after its fixes, and says what they broke."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

from detlint.pipeline.fixing import apply_fixes

# Other libraries may be missing, are slow to import, or fetch weights.
AT_HAND = {*sys.stdlib_module_names, "torch", "numpy"}


class FixTrial:
    def __init__(self, new_folder):
        self._new_folder = new_folder
        self._runner = None

    def close(self):
        if self._runner is not None:
            self._runner.communicate()

    def harm_done(self, files, fixes):
        """A script that fails before the fixes, as for lack of its data, can show none."""
        if not fixes or not hasattr(os, "fork") or not _is_self_contained(files):
            return []
        fixed = _fixed(files, fixes)
        if fixed == files:
            return ["its fixes cannot be applied"]
        harm = []
        for script in (path for path in files if path.endswith(".py")):
            before = self.run(files, script)
            after = before if before["error"] else self.run(fixed, script)
            if after["error"] != before["error"]:
                harm.append(f"after the fix, {script} fails with {after['error']}")
            elif after.get("trained_in_eval_mode", 0) > before.get("trained_in_eval_mode", 0):
                harm.append(f"after the fix, {script} trains in eval mode")
        return harm

    def run(self, files, script):
        folder = self._new_folder()
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        self._runner = self._runner or subprocess.Popen(
            [sys.executable, Path(__file__).with_name("script_runner.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
        )
        print(folder / script, file=self._runner.stdin, flush=True)
        return json.loads(self._runner.stdout.readline())


def _fixed(files, fixes):
    fixed = dict(files)
    for path in {fix.place.path for fix in fixes}:
        own = {fix for fix in fixes if fix.place.path == path}
        fixed[path] = apply_fixes(path, files[path].encode(), own)[0].decode()
    return fixed


def _is_self_contained(files):
    own = {part.removesuffix(".py") for path in files for part in path.split("/")}
    try:
        trees = [ast.parse(text) for path, text in files.items() if path.endswith(".py")]
    except SyntaxError:
        return False
    imported = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    return {name.partition(".")[0] for name in imported} <= AT_HAND | own
