from .core.errors import CannotSolve as CannotSolve
from .core.errors import ImpossibleEvidence as ImpossibleEvidence
from .core.errors import InputError as InputError
from .core.errors import SepsetError as SepsetError
from .core.errors import TooLarge as TooLarge
from .core.report import FitReport as FitReport
from .core.report import Progress as Progress
from .core.sequences import Sequences as Sequences
from .core.sequences import Source as Source
from .formats.edges import read_edges as read_edges
from .formats.models import load as load
from .formats.models import save as save
from .models.chain.birth_death import BirthDeath as BirthDeath
from .models.chain.model import MarkovChain as MarkovChain
from .models.hmm.emissions.base import Emission as Emission
from .models.hmm.emissions.base import FitSettings as FitSettings
from .models.hmm.emissions.categorical import Categorical as Categorical
from .models.hmm.emissions.gaussian import Gaussian as Gaussian
from .models.hmm.emissions.independent import Independent as Independent
from .models.hmm.emissions.poisson import Poisson as Poisson
from .models.hmm.model import HMM as HMM
from .models.pagerank.graph import LinkGraph as LinkGraph
from .models.pagerank.ranks import pagerank as pagerank
from .views.dispatch import plot as plot

__version__: str
