from .adaptive_logs import adaptive_estimates as adaptive_estimates
from .adaptive_logs import stratified_estimates as stratified_estimates
from .off_policy import evaluate as evaluate
from .replaying import replay as replay
from .rerandomisation_agents import rerandomisation_test as rerandomisation_test
from .results import Evaluation as Evaluation
from .rollout import Rollout as Rollout
