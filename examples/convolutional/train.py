"""Trains a small convolutional network in mixed precision, with two planted faults.

Accuracy is measured in train mode. With `--centroids`, a statistic races on a GPU.
"""

import argparse
import hashlib

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

CLASSES = 4


class Images(Dataset):
    def __init__(self, count):
        self.images = torch.randn(count, 3, 32, 32)
        self.labels = torch.randint(CLASSES, (count,))

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index] + 0.1 * torch.randn(3, 32, 32), self.labels[index]


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.ReLU(),
        )
        self.dropout = nn.Dropout(0.5)
        self.head = nn.Linear(32, CLASSES)

    def forward(self, images):
        return self.head(self.dropout(self.features(images).mean(dim=(2, 3))))


def centroids(images, labels):
    """The mean pixel of each class."""
    pixels = images.flatten()
    classes = labels.view(-1, 1).expand(-1, images[0].numel()).flatten()
    sums = torch.zeros(CLASSES, device=images.device)
    sums.index_add_(0, classes, pixels)  # planted: DET102
    return sums / torch.bincount(classes, minlength=CLASSES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--centroids", action="store_true")
    options = parser.parse_args()
    device, on_gpu = options.device, options.device == "cuda"

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    data = Images(64)
    model = Network().to(device)
    loader = DataLoader(data, batch_size=16, shuffle=True, num_workers=2, pin_memory=on_gpu)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    scaler = torch.amp.GradScaler(device, init_scale=256.0)
    precision = torch.float16 if on_gpu else torch.bfloat16
    held_out = torch.randn(64, 3, 32, 32, device=device)
    answers = torch.randint(CLASSES, (64,), device=device)

    for _ in range(2):
        for images, labels in loader:
            images = images.to(device, non_blocking=True)
            labels = labels.to(device, non_blocking=True)
            with torch.autocast(device, precision):
                loss = F.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        with torch.no_grad(), torch.autocast(device, precision):
            scores = model(held_out)  # planted: DET201
        print("accuracy:", (scores.argmax(dim=1) == answers).float().mean().item())
        if options.centroids:
            print("centroids:", centroids(held_out, answers).tolist())

    results = [tensor.tolist() for tensor in (scores, *model.state_dict().values())]
    print("digest:", hashlib.sha256(repr(results).encode()).hexdigest())


if __name__ == "__main__":
    main()
