"""The model file: a fitted estimator as JSON and arrays.

The keys of ``model.json`` are:

- ``format`` and ``version``: "sdopt model" and 1.
- ``estimator``: a record, with its ``kind``, the constructor's ``parameters``, and its ``fields``.
  Those are the fitted attributes of the same names, which `fields` lists for each kind.
- ``columns`` (optional): ``features``, each with its ``name``, ``categories`` and ``means``;
  ``named``, false if the file had no column names; and the names of the ``bag`` and ``label``.
- ``typical`` (optional): the training bags' mean minimax statistic, for ``--explain``.
- ``classes`` (optional): the classes' names, in the estimator's order.

A value is plain JSON, ``{"array": "arrays/0.npy"}``, ``{"objects": [...]}``, ``{"float": "nan"}``
(or "inf", "-inf"), or another record.
"""

from sdopt.io.model_file.saving import Saved, load, load_saved, save, schema_of, typical_statistics

__all__ = ["Saved", "load", "load_saved", "save", "schema_of", "typical_statistics"]
