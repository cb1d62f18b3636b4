"""transformers, PEFT and the Hub's mixin."""

import os

import pytest
from stack_programs import drawn_from, resolve, seeded_by, spellings, table

from detlint.catalog.schema import Model

TINY = {
    "vocab_size": 32,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
START = """
    import numpy as np
    import peft
    import torch
    import transformers
    from transformers import AutoModelForSequenceClassification as Classifier

    ids = torch.tensor([[3, 4, 5, 6]])
    rows = [{"input_ids": ids[0], "labels": 1}] * 2
"""
PREDICT = """
    with torch.no_grad():
        print(model(ids))
"""
STEP = """
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in [ids, ids]:
        loss = model(batch, labels=torch.tensor([1])).loss
        loss.backward()
        optimizer.step()
"""
LOAD = "model = Classifier.from_pretrained('classifier')\n"
LORA = "model = peft.get_peft_model(model, peft.LoraConfig(lora_dropout=0.5))\n"


def training(model="model", options=""):
    return (
        "arguments = transformers.TrainingArguments('out', num_train_epochs=1, use_cpu=True,"
        f" save_strategy='no', disable_tqdm=True, {options})\n"
        f"trainer = transformers.Trainer({model}, args=arguments, train_dataset=rows,"
        " eval_dataset=rows)\n"
        "trainer.train()\n"
    )


@pytest.fixture
def saved(project):
    import peft
    import transformers

    config = transformers.BertConfig(**TINY)
    transformers.BertModel(config).save_pretrained("encoder")
    classifier = transformers.BertForSequenceClassification(config)
    classifier.save_pretrained("classifier")
    peft.get_peft_model(classifier, peft.LoraConfig(lora_dropout=0.5)).save_pretrained("adapter")
    transformers.LlamaForCausalLM(transformers.LlamaConfig(**TINY)).save_pretrained("llama")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijklmnopqrstuvwxyz."]
    tokenizer = transformers.BertTokenizer({word: at for at, word in enumerate(words)})
    for folder in ("classifier", "llama"):
        tokenizer.save_pretrained(folder)


CONFIG = "config = transformers.AutoConfig.from_pretrained('encoder')\n"
SUBCLASS = """
class Tagger(transformers.BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert = transformers.BertModel(config)
        self.drop = torch.nn.Dropout(0.5)
        self.post_init()

    def forward(self, ids):
        return self.drop(self.bert(ids).pooler_output)
"""
MIXIN = """
from huggingface_hub import PyTorchModelHubMixin

class Net(torch.nn.Module, PyTorchModelHubMixin):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(8, 4)
        self.drop = torch.nn.Dropout(0.5)

    def forward(self, ids):
        return self.drop(self.table(ids))

model = Net()
model.save_pretrained("net")
"""
ADAPTER = "model = peft.PeftModel.from_pretrained(model, 'adapter'{})"


@table(
    {
        "loaded": (LOAD, None),
        "built": (CONFIG + "model = transformers.BertModel(config)", "DET201"),
        "from_config": (CONFIG + "model = transformers.AutoModel.from_config(config)", "DET201"),
        "subclass loaded": (SUBCLASS + "model = Tagger.from_pretrained('encoder')", None),
        "subclass built": (SUBCLASS + CONFIG + "model = Tagger(config)", "DET201"),
        "mixin loaded": (MIXIN + "model = Net.from_pretrained('net')", None),
        "mixin built": (MIXIN, "DET201"),
        "new adapter": (LOAD + LORA, "DET201"),
        "new adapter, switched": (LOAD + LORA + "model.eval()", None),
        "saved adapter": (LOAD + "model.train()\n" + ADAPTER.format(""), None),
        "saved adapter to train": (LOAD + ADAPTER.format(", is_trainable=True"), "DET201"),
        "trained": (LOAD + training(), "DET201"),
        "trained, by epochs": (LOAD + training(options="eval_strategy='epoch'"), None),
        "trained and evaluated": (LOAD + training() + "trainer.evaluate()", None),
        "trained and asked": (LOAD + training() + "trainer.predict(rows)", None),
    }
)
def test_mode_of_a_prediction(code, expected, saved, program):
    program(START, code, PREDICT).check_modes(expected)


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_an_evaluation_by_steps_comes_last(steps, saved, program):
    options = f"eval_strategy='steps', eval_steps={steps}, max_steps=3"
    program(START, LOAD, training(options=options), PREDICT).check_modes(None)


@table(
    {
        "as loaded": (LOAD, "DET202"),
        "woken": (LOAD + "model.train()", None),
        "after an evaluation": (LOAD + training() + "trainer.evaluate()", "DET202"),
    }
)
def test_mode_of_a_training_loop(code, expected, saved, program):
    program(START, code, STEP).check_modes(expected)


@table({"as loaded": ("", None), "in train mode": ("model.train()", "DET201")})
def test_a_pipeline_keeps_the_mode(code, expected, saved, program):
    use = """
        classify = transformers.pipeline("text-classification", model, tokenizer="classifier")
        print(classify("a b"))
    """
    program(START, LOAD, code, use).check_modes(expected)


HEAD = "model = Classifier.from_pretrained('encoder', num_labels=2)\n"
INIT = "def build():\n    return Classifier.from_pretrained('encoder', num_labels=2)\n"
SEED = "transformers.set_seed(0)\n"


@table(
    {
        "new head": (HEAD + training(), True),
        "new head, seeded": (SEED + HEAD + training(), False),
        "saved head": (LOAD + training(), False),
        "model_init": (INIT + training("model_init=build"), False),
        "new adapter": (LOAD + LORA + training(), True),
        "new adapter, seeded": (SEED + LOAD + LORA + training(), False),
        "from_config": (CONFIG + "model = Classifier.from_config(config)\n" + training(), True),
    }
)
def test_trainer_seeds_too_late_for_what_is_built_before(code, expected, saved, program):
    end = "result = [weight.sum().item() for weight in trainer.model.parameters()]"
    program(START, code, end).check_seeds(expected)


GENERATE = "result = model.generate(ids, min_new_tokens=6, max_new_tokens=6, {}).tolist()"
PIPELINE = "result = transformers.pipeline('text-generation', 'llama')('a b', max_new_tokens=8, {})"
SAMPLING = "generation_config=transformers.GenerationConfig(do_sample=True)"


@table(
    {
        "greedy": (GENERATE.format(""), False),
        "sampling": (GENERATE.format("do_sample=True"), True),
        "sampling, seeded": (SEED + GENERATE.format("do_sample=True"), False),
        "sampling by a config": (GENERATE.format(SAMPLING), True),
        "pipeline": (PIPELINE.format(""), True),
        "greedy pipeline": (PIPELINE.format("do_sample=False"), False),
    }
)
def test_generation(code, expected, saved, program):
    load = "np.random.seed(0)\nmodel = transformers.AutoModelForCausalLM.from_pretrained('llama')"
    program(START, load, code, "print(result)").check_seeds(expected)


@pytest.mark.parametrize("head", ["SequenceClassification", "QuestionAnswering", "MultipleChoice"])
def test_a_new_head_draws_from_torch_alone(head, saved):
    load = resolve(f"transformers.AutoModelFor{head}.from_pretrained")
    load("encoder")
    assert drawn_from(lambda: load("encoder")) == {"torch"}


def test_trainer_seeds_and_switches_when_it_is_built(saved):
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained("encoder")
    options = {"use_cpu": True, "full_determinism": True}
    assert seeded_by(lambda: transformers.TrainingArguments("out", **options)) == set()
    assert not torch.are_deterministic_algorithms_enabled()
    arguments = transformers.TrainingArguments("out", **options)
    assert seeded_by(lambda: transformers.Trainer(model, arguments)) == {"python", "numpy", "torch"}
    assert torch.are_deterministic_algorithms_enabled()
    assert torch.backends.cudnn.deterministic
    assert "CUBLAS_WORKSPACE_CONFIG" in os.environ
    assert not model.training


def tiny(cls, **rates):
    """A model of a class, and its inputs."""
    import torch

    text, image = {"input_ids": torch.tensor([[3, 4, 5]])}, {"pixel_values": torch.ones(1, 3, 4, 4)}
    vision = {**TINY, "image_size": 4, "patch_size": 2}
    if cls.__name__ == "CLIPModel":
        return cls(cls.config_class(text_config=TINY, vision_config=vision)), text | image
    if "Vision" in cls.__name__:
        return cls(cls.config_class(**vision, **rates)), image
    return cls(cls.config_class(**TINY, num_key_value_heads=2, head_dim=4, **rates)), text


def depends_on_mode(model, inputs):
    import torch

    with torch.no_grad():
        return not torch.equal(model.eval()(**inputs)[0], model.train()(**inputs)[0])


@pytest.mark.parametrize(
    "name", [name for name, one in spellings(Model, "transformers.") if one.depends_on_mode == "no"]
)
def test_family_has_no_dropout_by_default(name):
    model, inputs = tiny(resolve(name.removesuffix(".from_pretrained")))
    assert not depends_on_mode(model, inputs)
    assert drawn_from(lambda: model(**inputs)) == set()


@pytest.mark.parametrize(
    ("family", "option", "rate"),
    [
        ("Llama", "attention_dropout", 0.5),
        ("Llama", "attention_dropout", 0.0),
        ("GPTNeoX", "hidden_dropout", 0.5),
        ("Mixtral", "router_jitter_noise", 0.5),
    ],
)
def test_the_call_can_set_a_rate(family, option, rate, program):
    model, inputs = tiny(resolve(f"transformers.{family}Model"))
    model.save_pretrained("saved")
    load = f"model = transformers.{family}Model.from_pretrained('saved', {option}={rate})"
    text = program(START, load, "model.train()", PREDICT)
    assert depends_on_mode(text.run()["model"], inputs) is bool(rate)
    assert bool(text.codes("DET201")) is bool(rate)
