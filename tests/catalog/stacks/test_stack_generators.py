"""Optuna, Gymnasium and datasets, whose generators a global seed may not reach."""

import pytest
from stack_programs import needs, table

SEED_ALL = "import random, numpy as np\nrandom.seed(0)\nnp.random.seed(0)"


@needs("optuna")
@table(
    {
        "default sampler": ("", True),
        **{
            f"{name}({seed})": (f"sampler=optuna.samplers.{name}Sampler({seed})", not seed)
            for name in ("Random", "TPE", "BruteForce", "CmaEs", "GP", "NSGAII", "NSGAIII")
            for seed in ("", "seed=0")
        },
    }
)
def test_samplers_of_optuna(code, expected, program):
    text = f"""
        import optuna

        study = optuna.create_study({code})
        result = [study.ask().suggest_int("width", 1, 1000) for _ in range(3)]
        print(result)
    """
    program(SEED_ALL, text).check_seeds(expected)


MAKE = "env = gym.make('Pendulum-v1')\n"
WRAP = "env = gym.wrappers.ClipAction(env)\n"
VECTOR = "env = gym.vector.SyncVectorEnv([lambda: gym.make('Pendulum-v1')])\n"
ACTION = "result = env.action_space.sample()"


@needs("gymnasium")
@table(
    {
        "reset": (MAKE + "result = env.reset()", True),
        "reset with a seed": (MAKE + "result = env.reset(seed=0)", False),
        "a later reset": (MAKE + "env.reset(seed=0)\nresult = env.reset()", False),
        "through a wrapper": (MAKE + "env.reset(seed=0)\n" + WRAP + "result = env.reset()", False),
        "vector": (VECTOR + "result = env.reset()", True),
        "vector with a seed": (VECTOR + "result = env.reset(seed=0)", False),
        "action": (MAKE + "env.reset(seed=0)\n" + ACTION, True),
        "action with a seed": (MAKE + "env.action_space.seed(0)\n" + ACTION, False),
        "space": ("result = gym.spaces.Box(0, 1, (4,)).sample()", True),
        "space with a seed": ("result = gym.spaces.Box(0, 1, (4,), seed=0).sample()", False),
    }
)
def test_generators_of_gymnasium(code, expected, program):
    program(SEED_ALL, "import gymnasium as gym", code, "print(result)").check_seeds(expected)


NUMPY = "np.random.seed(0)\n"
STREAM = "data.to_iterable_dataset().shuffle({})"


@needs("datasets")
@pytest.mark.parametrize(
    ("seed", "code", "expected"),
    [
        ("", "data.shuffle()", True),
        ("", "data.shuffle(seed=0)", False),
        (NUMPY, "data.shuffle()", False),
        ("", "data.train_test_split(0.5)['test']", True),
        ("", "data.train_test_split(0.5, shuffle=False)['test']", False),
        (NUMPY, "data.train_test_split(0.5)['test']", False),
        (NUMPY, STREAM.format(""), True),
        (NUMPY, STREAM.format("seed=0"), False),
    ],
)
def test_shuffles_of_datasets(seed, code, expected, program):
    start = """
        import datasets, numpy as np, torch

        torch.manual_seed(0)
        data = datasets.Dataset.from_dict({"row": list(range(40))})
    """
    program(start, seed, f"result = list({code})\nprint(result)").check_seeds(expected)
