"""The catalog's names, signatures and seeding functions, against the libraries."""

import inspect

import pytest
from stack_programs import CATALOG, is_exact, needs, resolve, seeded_by

from detlint.catalog.schema import Model
from detlint.catalog.schema_randomness import Seeder

ALWAYS = [
    "transformers",
    "peft",
    "accelerate",
    "huggingface_hub",
    "lightning",
    "hydra",
    "omegaconf",
]
OPTIONAL = ["diffusers", "datasets", "mmengine", "monai", "albumentations", "optuna", "gymnasium"]
OPTIONAL += ["fastapi", "flask"]
libraries = pytest.mark.parametrize(
    "library", [*ALWAYS, *(pytest.param(name, marks=needs(name)) for name in OPTIONAL)]
)
# Where those live that an alias gives another spelling.
HOMES = {
    "lightning.cli.LightningCLI": "lightning.pytorch.cli.LightningCLI",
    "diffusers.training_utils.enable_full_determinism": (
        "diffusers.utils.torch_utils.enable_full_determinism"
    ),
}


def names_in(library):
    names = {call for entry in CATALOG.entries for call in entry.calls if is_exact(call)}
    return sorted(name for name in names if name.partition(".")[0] == library)


@libraries
def test_names_exist_and_signatures_agree(library):
    assert names_in(library)
    for name in names_in(library):
        assert name not in HOMES or CATALOG.canonical(HOMES[name]) == name
        target, ours = resolve(HOMES.get(name, name)), CATALOG.signature(name)
        if ours is CATALOG.signature("unlisted"):
            continue
        real = inspect.signature(target).parameters
        for mine, theirs in zip(ours.positional, real, strict=False):
            assert theirs == "self" or ours.keywords.get(theirs) == mine, name
        for parameter, default in ours.defaults.items():
            # The catalog writes None for any default that is no literal.
            if parameter in real and default is not None:
                assert real[parameter].default == default, (name, parameter)


@pytest.mark.parametrize(
    "name",
    [
        "transformers.set_seed",
        "transformers.enable_full_determinism",
        "accelerate.utils.set_seed",
        "lightning.seed_everything",
        "lightning.Fabric.seed_everything",
        pytest.param("diffusers.training_utils.set_seed", marks=needs("diffusers")),
        pytest.param("mmengine.runner.set_random_seed", marks=needs("mmengine")),
        pytest.param("monai.utils.set_determinism", marks=needs("monai")),
    ],
)
def test_seeder_covers_what_the_catalog_says(name):
    (entry,) = CATALOG.find(Seeder, name)
    assert seeded_by(lambda: resolve(name)(7)) == set(entry.generators) - {"torch.cuda"}


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("transformers.RoFormerTokenizer", ".from_pretrained('saved')"),
        ("transformers.Mask2FormerConfig", ".from_pretrained('saved')"),
        ("transformers.DataCollatorForTokenClassification", "(tokenizer)"),
        pytest.param("diffusers.EMAModel", "(weights)", marks=needs("diffusers")),
    ],
)
def test_a_namesake_of_the_models_is_none(name, use, program):
    import torch

    assert not issubclass(resolve(name), torch.nn.Module)
    if "from_pretrained" in use:
        assert CATALOG.find(Model, f"{name}.from_pretrained") == []
    text = f"""
        import random, torch, {name.partition(".")[0]}
        random.seed(0)
        helper = {name}{use}
        with torch.no_grad():
            print(helper(torch.ones(2)))
    """
    assert program(text).codes("DET2", "DET5") == set()
