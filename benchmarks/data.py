"""Where tests and benchmarks find the real data sets, which the project does not ship."""

import os
from pathlib import Path

DATA = Path(os.environ.get("CONSTRAINTCUBE_DATA", Path(__file__).parents[2] / "shared" / "data"))
