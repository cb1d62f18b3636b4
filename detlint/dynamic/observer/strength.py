"""How much a piece of evidence says. The strongest becomes the verdict, in a process and across."""

# The site was reached where its fault cannot show, such as dropout in train mode.
HARMLESS = 1
STRENGTH = {"inconclusive": 2, "needs-gpu": 3, "not-reproduced": 4, "confirmed": 6}
# For a verdict that speaks of every call: one that could not be tested outweighs those that were.
INCOMPLETE = 5
