"""Runs scripts for `fix_trial.py`, each in a fork of this process, so that torch is imported once.

Each line of the input is the path of a script. Each line of the output tells how one ran, in JSON.
"""

import io
import json
import os
import runpy
import signal
import sys
from contextlib import redirect_stdout

import torch
import torch._dynamo  # An optimizer imports it, which takes longer than any script.

SECONDS = 120
MODE_LAYERS = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise PermissionError("these scripts run without a network")


def run(script):
    # For each call of a dropout or BatchNorm layer that a gradient reaches: its mode.
    trained = []

    def watch(layer, inputs, output):
        if isinstance(layer, MODE_LAYERS) and output.requires_grad:
            output.register_hook(lambda gradient, mode=layer.training: trained.append(mode))

    torch.nn.modules.module.register_module_forward_hook(watch)
    torch.manual_seed(0)
    os.chdir(os.path.dirname(script))
    sys.path[0], sys.argv = os.getcwd(), [script]
    error = None
    with redirect_stdout(io.StringIO()):
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as stop:
            error = repr(stop) if stop.code else None
        except Exception as problem:
            error = repr(problem)
    return {"error": error, "trained_in_eval_mode": trained.count(False)}


def main():
    sys.dont_write_bytecode = True
    sys.addaudithook(refuse_the_network)
    torch.set_num_threads(1)
    while script := sys.stdin.readline().rstrip("\n"):
        if child := os.fork():
            if status := os.waitpid(child, 0)[1]:
                print(json.dumps({"error": f"wait status {status}"}), flush=True)
            continue
        answers = os.dup(1)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        signal.alarm(SECONDS)
        os.write(answers, json.dumps(run(script)).encode() + b"\n")
        os._exit(0)


if __name__ == "__main__":
    main()
