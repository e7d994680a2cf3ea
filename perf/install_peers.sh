#!/bin/sh
# Make an environment with this package and the optimisers that perf/ compares it with:
#     sh perf/install_peers.sh DIRECTORY
# gomea and EDAspy (through pybnesian) have no wheels for Python 3.15, so new runs of them need an
# older interpreter.
set -eu
directory=${1:?name a directory for the new environment}
python3 -m venv "$directory"
"$directory/bin/python" -m pip install --editable "$(dirname "$0")/.." \
    cma cmaes coco-experiment ioh==0.4.2 nevergrad==1.0.12 optuna pymoo scikit-learn \
    sklearn-genetic-opt torch docopt networkx omegaconf pandas pgmpy rich seaborn toolz
# What these two import is in the list above, so their own requirements are left out.
"$directory/bin/python" -m pip install --no-deps bayes-nets==0.3.0 pateda==0.3.0
