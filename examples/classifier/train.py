"""Trains on random data, with a planted fault: accuracy is measured in train mode."""

import torch
import torch.nn.functional as F
from model import Classifier


@torch.no_grad()
def accuracy(model, inputs, labels):
    return (model(inputs).argmax(dim=1) == labels).float().mean().item()


def main():
    torch.manual_seed(0)
    inputs, labels = torch.randn(64, 8, 16), torch.randint(4, (64,))
    model = Classifier()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model.train()
    for _ in range(20):
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    print("accuracy:", accuracy(model, inputs, labels))

    model.eval()
    print("first prediction:", model(inputs[:1]).argmax().item())


if __name__ == "__main__":
    main()
