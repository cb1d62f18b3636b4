"""A small classifier with a planted fault: its attention drops out in eval mode too."""

import torch.nn.functional as F
from torch import nn


class Classifier(nn.Module):
    def __init__(self, width=16, classes=4, rate=0.1):
        super().__init__()
        self.rate = rate
        self.dropout = nn.Dropout(0.5)
        self.head = nn.Linear(width, classes)

    def forward(self, x):
        x = F.scaled_dot_product_attention(x, x, x, dropout_p=self.rate)
        return self.head(self.dropout(x.mean(dim=1)))
