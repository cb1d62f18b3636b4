"""Trains a small Transformer in mixed precision and deterministic mode, with two planted faults.

Its pooling drops out in eval mode too. With `--mask`, the loader's workers draw without a seed.
"""

import argparse
import hashlib
import os
import random

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

WORDS, LENGTH, WIDTH, CLASSES = 100, 48, 64, 4


class Sentences(Dataset):
    def __init__(self, count, mask):
        self.tokens = torch.randint(1, WORDS, (count, LENGTH))
        self.labels = torch.randint(CLASSES, (count,))
        self.mask = mask

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        tokens = self.tokens[index]
        if self.mask:
            generator = random.Random()
            kept = [generator.random() > 0.5 for _ in range(LENGTH)]
            tokens = tokens * torch.tensor(kept)  # runs diverge here
        return {"tokens": tokens, "label": self.labels[index]}


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, 2, 128, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, tokens):
        x = self.encoder(self.embedding(tokens)).unsqueeze(1)
        x = F.scaled_dot_product_attention(x, x, x, dropout_p=0.1)  # planted: DET302
        return self.head(x.mean(dim=(1, 2)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--mask", action="store_true")
    options = parser.parse_args()
    device = options.device

    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    data = Sentences(32, options.mask)
    model = Classifier().to(device)
    loader = DataLoader(data, 8, shuffle=True, num_workers=2, pin_memory=device == "cuda")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
    held_out = torch.randint(1, WORDS, (8, LENGTH), device=device)

    for _ in range(2):
        model.train()
        for batch in loader:
            tokens = batch["tokens"].to(device, non_blocking=True)
            labels = batch["label"].to(device, non_blocking=True)
            with torch.autocast(device, torch.bfloat16):
                loss = F.cross_entropy(model(tokens), labels)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        model.eval()
        with torch.no_grad(), torch.autocast(device, torch.bfloat16):
            scores = model(held_out)
        print("predictions:", scores.argmax(dim=1).tolist())

    results = [tensor.tolist() for tensor in (scores, *model.state_dict().values())]
    print("digest:", hashlib.sha256(repr(results).encode()).hexdigest())


if __name__ == "__main__":
    main()
