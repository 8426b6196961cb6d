"""What the checks of several paradigms share."""

import numpy as np
import pandas as pd


def falls_with(chose: pd.Series, worth: pd.Series) -> bool:
    """Test whether an option is chosen clearly less often the more it is worth, as if it were miscoded."""
    if chose.nunique() < 2 or worth.nunique() < 2:
        return False
    return bool(chose.astype(float).corr(worth.rank()) < -3 / np.sqrt(len(chose)))
