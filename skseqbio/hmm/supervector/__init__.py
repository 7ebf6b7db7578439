"""One HMM for all classes, whose statistics turn a sequence into a vector.

frames → views → a shared HMM for each → statistics for each state → one vector
"""
