"""Emission families. Each turns frames into a table of log-densities for the same recursions."""

from skseqbio.hmm.emissions.additive import Additive
from skseqbio.hmm.emissions.base import Emission
from skseqbio.hmm.emissions.discrete import Categorical, Poisson
from skseqbio.hmm.emissions.exemplar import Exemplar
from skseqbio.hmm.emissions.gaussian import Gaussian, Student
from skseqbio.hmm.settings import Settings

FAMILIES: dict[str, type[Emission]] = {
    "gaussian": Gaussian,
    "student": Student,
    "exemplar": Exemplar,
    "categorical": Categorical,
    "poisson": Poisson,
}


def family_of(settings: Settings) -> type[Emission]:
    return FAMILIES[settings.emission] if settings.n_layers is None else Additive
