"""A small fit as a whole process, imports included."""

import json
import subprocess
import sys
from pathlib import Path

from harness import Race, benchmark

HOUSES = str(Path(__file__).parents[1] / "examples" / "houses.csv")
FORMULA = "price ~ area + rooms + district"
SCRIPT = """
import json, sys, pandas, statsmodels.formula.api as smf
fit = smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit()
print(json.dumps({"params": fit.params.to_dict(), "stderr": fit.bse.to_dict()}))
"""


def answer_of(*arguments):
    content = json.loads(subprocess.check_output([sys.executable, *arguments]))
    return sorted(content["params"].values()) + sorted(content["stderr"].values())


@benchmark
def small_csv_as_a_process():
    return Race(
        "`fitline fit` on a small CSV, the whole process",
        lambda: answer_of("-m", "fitline", "fit", HOUSES, FORMULA, "--json"),
        {"pandas and statsmodels": lambda: answer_of("-c", SCRIPT, HOUSES, FORMULA)},
        target=1.5,
    )
