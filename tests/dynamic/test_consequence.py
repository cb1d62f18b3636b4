"""Which draws can reach a result."""

import pytest

from detlint.dynamic.consequence import is_incidental

INCIDENTAL = [
    "name = f'run-{random.randint(0, 99)}'",
    "Path('run-%d' % random.randint(0, 99)).write_text('done')",
    "tag = ''.join(random.choice(letters) for _ in range(8))",
    "time.sleep(1 + random.randint(0, 3))",
    "chosen = random.randint(0, 99)\nprint('seed', chosen)\ntorch.manual_seed(chosen)",
    "job.port = random.randint(2000, 3000)\nenviron['PORT'] = str(job.port)",
    "plt.imshow(random.choice(images))",
    "def plot_examples(): return random.choice(images)",
]
MATTERING = [
    "random.shuffle(rows)",
    "print(f'score {random.randint(0, 99)}')",
    "score = random.randint(0, 99)\nprint(score)",
    "Path('held_out.txt').write_text(str(random.randint(0, 99)))",
    "prompt = f'{random.choice(templates)}: {question}'",
    "sentence = ' '.join(random.sample(words, 3))",
    "shift = random.randint(0, 3)\nname = f'shift-{shift}'\nrows = rows.roll(shift)",
    "def shift(): return random.randint(0, 3)",
    "if random.randint(0, 1): rows = rows.flip(0)",
    "a = random.randint(0, 1)\na = a + 1",
    "random.randint(0, 1",
]


@pytest.mark.parametrize("source", INCIDENTAL + MATTERING)
def test_a_draw_matters_unless_it_only_names_waits_or_seeds(source):
    function = "random." + source.partition("random.")[2].partition("(")[0]
    assert is_incidental(source.split("\n"), 1, function) == (source in INCIDENTAL)
