"""The maths of hidden Markov models on arrays, for many models and sequences at once."""
