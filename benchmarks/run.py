"""Run the benchmarks and print the table of docs/performance.md: python benchmarks/run.py [WORD ...]

With words, only the benchmarks whose `topic.function` name holds one of them are run.
"""

import sys
import warnings
from importlib import import_module
from pathlib import Path

from harness import BENCHMARKS, run


def main(words):
    warnings.simplefilter("ignore")
    for topic in sorted(Path(__file__).parent.glob("*.py")):
        import_module(topic.stem)
    table = ["| work | fitline | fastest peer | its time | ratio | target |", "| --- " * 6 + "|"]
    for name, make_race in BENCHMARKS.items():
        if not words or any(word in name for word in words):
            print(name, flush=True)
            table.append(run(make_race()))
            print(table[-1], flush=True)
    print("", *table, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
