"""The model file: a fitted estimator as JSON and arrays."""

from sdopt.io.model_file.saving import Saved, load, load_saved, save, schema_of, typical_statistics

__all__ = ["Saved", "load", "load_saved", "save", "schema_of", "typical_statistics"]
