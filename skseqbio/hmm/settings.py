"""Everything that a user chooses about one set of models."""

from typing import NamedTuple

from skseqbio.hmm.chain import Topology


class Settings(NamedTuple):
    """The classifiers' parameters, checked and resolved; see `skseqbio.HMMClassifier`."""

    topology: Topology
    emission: str
    covariance_type: str
    covariance_pooling: float
    variance_floor: float | None  #: None for a floor that rises when frames are few
    n_mix: int
    dof: float
    alignment: str
    max_iter: int
    tol: float | None  #: The least gain per frame, or None to go by ``slack``.
    n_init: int
    seed: int
    #: The layers of a linear factorial model; None for a plain HMM.
    n_layers: int | None = None
    variational: bool = False
    #: Whether the data chose the pooling. An automatic floor then takes more care too.
    is_cautious: bool = False
    #: Without a ``tol``: the log-likelihood per parameter that a converged model may still lack.
    slack: float = 0.2
    #: The weight of each prior, in frames or counts.
    prior_weight: float = 1.0
    #: The parameters that training leaves as they are.
    fixed: tuple[str, ...] = ()
    #: Whether the first states are clusters of stretches of frames, and not of single frames.
    seeks_regimes: bool = False
    #: Clusters are found among at most so many frames. None takes all, which a block of several
    #: models needs, so that none affects another.
    most_clustered: int | None = None

    @property
    def n_states(self) -> int:
        """States in each layer."""
        return len(self.topology.moves)

    @property
    def n_means(self) -> int:
        """The mean vectors of one model."""
        return self.n_states * self.n_mix * (self.n_layers or 1)

    @property
    def n_joint_states(self) -> int:
        """Combinations of the layers' states."""
        return self.n_states ** (self.n_layers or 1)

    @property
    def states_per_frame(self) -> int:
        """How many densities inference holds for each frame."""
        held = self.n_states * (self.n_layers or 1) if self.variational else self.n_joint_states
        return held * self.n_mix
