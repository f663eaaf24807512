from .beta_bernoulli import BetaBernoulli as BetaBernoulli
from .forgetting import ChangeDetection as ChangeDetection
from .forgetting import Discounted as Discounted
from .forgetting import SlidingWindow as SlidingWindow
from .gamma_poisson import GammaPoisson as GammaPoisson
from .linear import GaussianLinear as GaussianLinear
from .normal import Normal as Normal
