"""Input validation and memory estimates, shared by every layer."""
