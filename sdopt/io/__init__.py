"""Readers for users' files, and the model file.

Data flows one way: `formats` turns bytes into cells, `columns` gives the cells their meaning, and
`assembly`, `pairs` and `graphs` build what the readers return.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
