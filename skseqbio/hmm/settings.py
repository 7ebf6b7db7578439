"""Everything that a user chooses about one set of models."""

from typing import NamedTuple

from skseqbio.hmm.chain import Topology


class Settings(NamedTuple):
    """The checked parameters of `skseqbio.HMMClassifier` or `skseqbio.HMM`."""

    topology: Topology
    emission: str
    covariance_type: str
    covariance_pooling: float
    variance_floor: float | None  #: None for "auto"
    n_mix: int
    dof: float
    alignment: str
    max_iter: int
    tol: float | None  #: None for "auto"
    n_init: int
    seed: int
    n_layers: int | None = None  #: None unless the model is a linear factorial HMM
    variational: bool = False
    #: Whether ``covariance_pooling`` was "auto". That also raises an automatic variance floor.
    auto_pooling: bool = False
    #: With ``tol="auto"``, the log-likelihood per parameter that a converged model may still lack.
    auto_tol: float = 0.2
    prior_weight: float = 1.0
    fixed: tuple[str, ...] = ()
    #: Whether the first states come from clustering windows of frames, and not single frames.
    cluster_windows: bool = False
    #: The most frames that k-means draws. Several models in a batch need None, which takes all
    #: frames, or the draw would depend on the other models.
    max_clustered_frames: int | None = None

    @property
    def n_states(self) -> int:
        """The number of states in each layer."""
        return len(self.topology.moves)

    @property
    def n_means(self) -> int:
        """The number of mean vectors in one model."""
        return self.n_states * self.n_mix * (self.n_layers or 1)

    @property
    def n_joint_states(self) -> int:
        return self.n_states ** (self.n_layers or 1)

    @property
    def densities_per_frame(self) -> int:
        return self.n_means if self.variational else self.n_joint_states * self.n_mix
