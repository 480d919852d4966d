"""Generalised maximum margin clustering and kernel learning (Valizadegan and Jin, 2006).

The factories are in `dual`, `primal` and `kernel_learning`. All three keep a `record.GmmcRecord`,
which certifies any point, and `solver` finds one.
"""
