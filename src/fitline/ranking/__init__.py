"""Which function fits the data? `suggest` tries many; `compare` ranks the user's own."""

from fitline.ranking.suggestion import suggest
from fitline.ranking.table import Ranking, compare

__all__ = ["Ranking", "compare", "suggest"]
