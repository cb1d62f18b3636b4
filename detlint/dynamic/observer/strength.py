"""How much a piece of evidence says. The strongest becomes the verdict, in a process and across."""

# The site was reached where its fault cannot show, such as dropout in train mode.
HARMLESS = 1
STRENGTH = {"inconclusive": 2, "needs-gpu": 3, "not-reproduced": 4, "confirmed": 5}
