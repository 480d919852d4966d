"""A first-order method for diag γ ⪯ A(β), over a thin factor of its multiplier."""
