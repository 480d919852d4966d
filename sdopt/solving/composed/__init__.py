"""Models that contain formulations: each is split into its pieces and a remainder.

`recognition` finds the formulations, `remainder` compiles the rest, and `split` holds both as
numbers. Each of the `routes` offers estimates to a `prover`, and `conclusion` holds the best
against the model as it was written.
"""
