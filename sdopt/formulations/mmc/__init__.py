"""Maximum margin clustering (Xu, Neufeld, Larson and Schuurmans, 2004).

`factory` states the programme, `record` certifies a point of it, and `solver` finds one.
"""
