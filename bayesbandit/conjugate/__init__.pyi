from .beta_bernoulli import BetaBernoulli as BetaBernoulli
from .gamma_poisson import GammaPoisson as GammaPoisson
from .normal import Normal as Normal
