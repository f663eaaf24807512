from .analysis import FieldAnalysis as FieldAnalysis
from .analysis import analyse_field as analyse_field
from .book import SeasonPlan as SeasonPlan
from .plan import plan_season as plan_season
from .replay import FieldReplay as FieldReplay
from .replay import replay_seasons as replay_seasons
from .season import Season as Season
