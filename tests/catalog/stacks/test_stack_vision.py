"""diffusers, mmengine, MONAI and Albumentations."""

import inspect

import numpy as np
import pytest
from stack_programs import drawn_from, needs, resolve, spellings, table

from detlint.catalog.schema import Model
from detlint.catalog.schema_randomness import Transform

SEED_ALL = """
    import random

    import numpy as np
    import torch
    from torch import nn

    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
"""
BLOCKS = {"block_out_channels": (4,), "norm_num_groups": 2, "layers_per_block": 1}
DOWN = {"down_block_types": ("DownBlock2D",)}
UP = {"up_block_types": ("UpBlock2D",)}
CROSS = {"cross_attention_dim": 4, "attention_head_dim": 2}
DIFFUSERS = {
    "UNet2DModel": BLOCKS | DOWN | UP | {"sample_size": 4, "attention_head_dim": 2},
    "UNet2DConditionModel": BLOCKS | DOWN | UP | CROSS,
    "ControlNetModel": BLOCKS | DOWN | CROSS | {"conditioning_embedding_out_channels": (4,)},
    "AutoencoderKL": BLOCKS,
}


@needs("diffusers")
@pytest.mark.parametrize(
    "name",
    [
        name.split(".")[1]
        for name, one in spellings(Model, "diffusers.")
        if one.depends_on_mode == "no" and name.endswith("from_pretrained")
    ],
)
def test_diffusers_model_loads_in_eval_mode_with_no_dropout(name, tmp_path):
    from torch import nn

    cls = resolve(f"diffusers.{name}")
    assert drawn_from(lambda: cls(**DIFFUSERS[name])) == {"torch"}
    built = cls(**DIFFUSERS[name])
    built.save_pretrained(tmp_path)
    loaded = cls.from_pretrained(tmp_path)
    assert (built.training, cls.from_config(built.config).training) == (True, True)
    assert not any(part.training for part in loaded.modules())
    assert not any(part.p for part in loaded.modules() if isinstance(part, nn.Dropout))
    assert not any(isinstance(part, nn.BatchNorm2d) for part in loaded.modules())


@pytest.fixture
def saved_pipeline(project):
    import diffusers

    unet = diffusers.UNet2DModel(**DIFFUSERS["UNet2DModel"])
    diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler()).save_pretrained("pipeline")


@needs("diffusers")
@table({"as loaded": ("", None), "in train mode": ("unet.train()", "DET201")})
def test_diffusers_takes_a_rate_when_it_loads(code, expected, saved_pipeline, program):
    load = "unet = diffusers.UNet2DModel.from_pretrained('pipeline/unet', dropout=0.5)"
    use = "with torch.no_grad():\n    print(unet(torch.ones(1, 3, 4, 4), 1))"
    program(SEED_ALL, "import diffusers", load, code, use).check_modes(expected)


@needs("diffusers")
@table({"plain": ("", True), "generator": ("generator=torch.Generator().manual_seed(0)", False)})
def test_a_diffusers_pipeline_draws(code, expected, saved_pipeline, program):
    text = f"""
        import diffusers, numpy as np, torch

        np.random.seed(0)
        pipeline = diffusers.DDPMPipeline.from_pretrained("pipeline")
        result = pipeline(num_inference_steps=2, output_type="np", {code}).images
        np.save("images.npy", result)
    """
    program(text).check_seeds(expected)


RUNNER = """
    import mmengine
    import torch
    from mmengine.runner import Runner
    from torch import nn

    class Net(mmengine.model.BaseModel):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5))

        def forward(self, x, mode="tensor"):
            y = self.layers(x)
            return {{"loss": y.sum()}} if mode == "loss" else list(y)

    class Count(mmengine.evaluator.BaseMetric):
        def process(self, batch, outputs):
            self.results += outputs

        def compute_metrics(self, results):
            return {{"count": len(results)}}

    x = torch.ones(2, 4)
    loader = torch.utils.data.DataLoader([{{"x": x}}])
    model = Net()
    runner = Runner(
        model, "work", log_level="ERROR", default_hooks={{"checkpoint": None}},
        train_dataloader=loader, train_cfg={{"by_epoch": True, "max_epochs": 1}},
        optim_wrapper={{"optimizer": {{"type": "SGD", "lr": 0.1}}}},
        val_dataloader=loader, val_cfg={{}}, val_evaluator=[Count()], {}
    )
"""


@needs("mmengine")
@table(
    {
        "built": ("", "DET201"),
        "validated": ("runner.val()", None),
        "trained, with validation": ("runner.train()", None),
    }
)
def test_mode_after_a_runner(code, expected, program):
    use = "with torch.no_grad():\n    print(model(x))"
    program(RUNNER.format(""), code, use).check_modes(expected)


@needs("mmengine")
@table(
    {
        "a seed": (("", "randomness={'seed': 1}"), False),
        "no seed": (("import random\nrandom.seed(0)", ""), True),
        "NumPy's seed": (("import numpy\nnumpy.random.seed(0)", ""), False),
    }
)
def test_a_runner_seeds(code, expected, program):
    # With the weights loaded, only what is drawn after the runner is built counts.
    text = RUNNER.format(code[1]).replace("nn.Linear(4, 4), ", "")
    program(code[0], text, "result = torch.rand(4)\nprint(result)").check_seeds(expected)


@needs("mmengine")
@table({"dropout": ("Dropping", "DET201"), "dropout, switched": ("Switched", None)})
def test_a_registry_builds_by_type(code, expected, program):
    text = f"""
        import mmengine

        MODELS = mmengine.Registry("models")

        @MODELS.register_module()
        class Dropping(nn.Module):
            def __init__(self, rate):
                super().__init__()
                self.drop = nn.Dropout(rate)

            def forward(self, x):
                return self.drop(x)

        @MODELS.register_module()
        class Switched(Dropping):
            def __init__(self, rate):
                super().__init__(rate)
                self.eval()

        model = MODELS.build(dict(type="{code}", rate=0.5))
        with torch.no_grad():
            print(model(torch.ones(4)))
    """
    program(SEED_ALL, text).check_modes(expected)


NOISE = "transform = T.Compose([T.RandGaussianNoise(prob=1.0)])\n"
BARE = "transform = T.RandGaussianNoise(prob=1.0)\n"
DETERMINISM = "monai.utils.set_determinism(0)\n"
APPLY = "result = transform(torch.zeros(1, 2, 2))\nprint(result)"
LOADER = "loader = {}.DataLoader(monai.data.Dataset([torch.zeros(1, 2, 2)], transform))\n"
READ = "for result in loader:\n    print(result)"


@needs("monai")
@table(
    {
        "global seeds alone": (NOISE + APPLY, True),
        "set_determinism before": (DETERMINISM + NOISE + APPLY, False),
        "set_determinism after": (NOISE + DETERMINISM + APPLY, True),
        "its own seed": (NOISE + "transform.set_random_state(0)\n" + APPLY, False),
        "outside a Compose": (DETERMINISM + BARE + APPLY, True),
        "MONAI's loader": (NOISE + LOADER.format("monai.data") + READ, False),
        "torch's loader": (NOISE + LOADER.format("torch.utils.data") + READ, True),
    }
)
def test_generators_of_monai(code, expected, program):
    import monai

    text = program(SEED_ALL, "import monai\nfrom monai import transforms as T", code)
    run = text.run

    def as_in_a_new_process(start):
        monai.utils.set_determinism(None)
        monai.transforms.Randomizable.R.seed()
        return run(start)

    text.run = as_in_a_new_process
    text.check_seeds(expected)


@needs("monai")
@table({"never switched": ("", "DET201"), "switched": ("net.eval()", None)})
def test_an_inferer_does_not_switch(code, expected, program):
    text = f"""
        import monai

        net = monai.networks.nets.UNet(2, 1, 1, (2, 4), (2,), dropout=0.5)
        {code}
        with torch.no_grad():
            print(monai.inferers.sliding_window_inference(torch.ones(1, 1, 8, 8), 4, 1, net))
    """
    program(SEED_ALL, text).check_modes(expected)


@needs("monai")
def test_random_transforms_of_monai_have_a_generator():
    import monai

    names = [name for name, one in spellings(Transform, "monai.") if one.generator]
    assert names
    assert [n for n in names if not issubclass(resolve(n), monai.transforms.Randomizable)] == []


NOISY = "A.GaussNoise(p=1.0)"


@needs("albumentations")
@table(
    {
        "global seeds alone": (f"transform = A.Compose([{NOISY}])", True),
        "a seed": (f"transform = A.Compose([{NOISY}], seed=0)", False),
        "seeded later": (f"transform = A.Compose([{NOISY}])\ntransform.set_random_seed(0)", False),
        "nothing random": ("transform = A.Compose([A.HorizontalFlip(p=1.0)])", False),
        "outside a Compose": (f"transform = {NOISY}", True),
        "replay": (f"transform = A.ReplayCompose([{NOISY}])", True),
        "choice": (f"transform = A.OneOf([{NOISY}], p=1.0)", True),
        "choice in a Compose": (f"transform = A.Compose([A.OneOf([{NOISY}], 1)], seed=0)", False),
    }
)
def test_generators_of_albumentations(code, expected, program):
    use = "result = transform(image=np.full((4, 4, 3), 99, 'uint8'))['image']\nprint(result)"
    program(SEED_ALL, "import albumentations as A", code, use).check_seeds(expected)


@needs("albumentations")
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, one in spellings(Transform, "albumentations.")
        if one.when == "likely(p != 0)" and not name.endswith("__call__")
    ],
)
def test_transform_is_random_even_if_always_applied(name):
    import albumentations

    cls = resolve(name)
    needed = {"height": 24, "width": 24, "size": (24, 24), "min_max_height": (16, 32)}
    options = {key: needed[key] for key in needed.keys() & inspect.signature(cls).parameters}
    if "XYMasking" in name:
        options = {"num_masks_x": 1, "mask_x_length": 4}
    boxes = albumentations.BboxParams("pascal_voc") if "BBox" in name else None
    transform = albumentations.Compose([cls(p=1, **options)], boxes, seed=0)
    inputs = {"image": np.random.default_rng(0).integers(0, 255, (64, 64, 3), "uint8")}
    inputs |= {"bboxes": [(8, 8, 20, 20)]} if boxes else {}
    assert len({transform(**inputs)["image"].tobytes() for _ in range(6)}) > 1
    assert drawn_from(lambda: transform(**inputs)) == set()
