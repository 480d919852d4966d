"""Learning from similar and dissimilar bags (Feng et al., 2021).

The factories are in `squared`, `double_hinge` and `logistic`; `weak` builds their programmes from
any other weak labels. Each keeps a `record.BagRecord`, which certifies any point, and whose
subclass in `solvers` holds the loss's fast algorithm.
"""
