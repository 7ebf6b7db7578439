"""The mathematics of hidden Markov models, on arrays that hold many models and sequences at once.

Start reading at `training.train` and `scoring.score`. Both pack sequences into a batch (`batch`),
turn its frames into a table of log-densities (`emissions`), and run the forward, backward or
Viterbi recursion over that table (`recursions`). The first axis of most arrays is the model.
"""
