"""Print the tables of docs/validation.md: GPUREL_DATA=FOLDER python -m benchmarks.validation [TABLE ...]"""

import argparse
import os

import pandas as pd

from . import claims, inputs, own_embedding, planted, reliability, significance

ON_REAL_DATA = {
    "claims": claims.stability,
    "biology": claims.biology,
    "decoys": reliability.decoys,
    "repeats": reliability.repeats,
    "cytometry": reliability.cytometry,
    "states": inputs.states,
    "nuisances": inputs.nuisances,
    "turned": inputs.turned,
}
SIMULATED = {
    "planted": planted.gradients,
    "noise": significance.noise,
    "alarms": significance.alarms,
    "power": significance.power,
    "own": own_embedding.own_embedding,
    "markers": own_embedding.markers,
}
TABLES = ON_REAL_DATA | SIMULATED


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.validation", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; by default all")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := [name for name in names if name not in TABLES]:
        parser.error(f"There is no table {unknown[0]!r}. Choose from {', '.join(TABLES)}.")
    for name in names:
        print(f"## {name}\n", flush=True)
        if name in ON_REAL_DATA and not os.environ.get("GPUREL_DATA"):
            print("Skipped: set GPUREL_DATA to the folder of the real data sets.\n")
        else:
            print(pd.DataFrame(TABLES[name]()).to_markdown(index=False, disable_numparse=True), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
