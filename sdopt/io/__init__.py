"""Readers for users' files, and the model file.

Data flows one way: `formats` turns bytes into cells, `columns` gives the cells their meaning, and
`assembly`, `pairs`, `labels` and `graphs` build what the readers return.
"""
