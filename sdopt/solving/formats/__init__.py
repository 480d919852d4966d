"""The SDPA and MPS file formats."""
