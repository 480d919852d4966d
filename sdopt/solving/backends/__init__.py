"""The solvers. `table` lists them, and `automatic` chooses among them."""
