"""Models that all classes share, whose statistics turn a sequence into a vector.

frames → scaled channels → views → a model for each view → statistics for each state → one vector
"""
