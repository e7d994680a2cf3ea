"""Tunes a simulator that runs as a subprocess, and hangs or crashes in parts of its space.

The run is saved to simulator.ckpt, so starting the script again continues it.
"""

import subprocess
import sys
from collections import Counter

import matplotlib.pyplot as plt

from deap_cmla import Choice, Integer, Real, Space, minimize, plots

# Stands in for an external program: it prints a drag coefficient and a solver's iteration count.
SIMULATOR_SOURCE = """
import os, sys, time
angle, thickness, mesh_size, solver = *map(float, sys.argv[1:4]), sys.argv[4]
if angle > 17:
    time.sleep(3600)  # the solver never converges
if mesh_size > 400:
    os._exit(139)  # as after a segmentation fault
drag = 0.02 * (angle - 6) ** 2 + 40 * (thickness - 0.12) ** 2 + 8 / mesh_size
print(drag + 0.1 * (solver == "explicit"), int(mesh_size * 3))
"""

SPACE = Space(
    {
        "angle": Real(0, 20),
        "thickness": Real(0.05, 0.3),
        "mesh_size": Integer(16, 512, log=True),
        "solver": Choice(["explicit", "implicit"]),
    }
)


def run_simulator(x):
    command = [sys.executable, "-S", "-c", SIMULATOR_SOURCE, *(str(x[name]) for name in x)]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"the simulator exited with status {process.returncode}")
    drag, iteration_count = process.stdout.split()
    return {"value": float(drag), "iteration_count": int(iteration_count)}


result = minimize(
    run_simulator,
    SPACE,
    max_evals=80,
    workers=2,
    asynchronous=True,  # a slow trial does not keep the other worker waiting
    evaluation_timeout=1,  # kills a hung trial together with its subprocess
    on_error="worst",
    warm_start=[  # two earlier designs, which turn out to hang and to crash
        {"angle": 18, "thickness": 0.1, "mesh_size": 64, "solver": "explicit"},
        {"angle": 10, "thickness": 0.1, "mesh_size": 512, "solver": "implicit"},
    ],
    checkpoint="simulator.ckpt",
    seed=1,
)

print(f"best drag {result.value:.3f} in {result.evaluations} trials, at {result.x}")
for error, count in Counter(failure.error for failure in result.failures).items():
    print(f"{count} failed with {error}")
for name, importance in result.history.compute_importances().items():
    print(f"importance of {name}: {importance:.2f}")
result.history.to_csv("simulator.csv")

figure, axes = plt.subplots(1, 3, figsize=(15, 4), layout="constrained")
for draw, ax in zip([plots.progress, plots.importances, plots.timeline], axes, strict=True):
    draw(result, ax=ax)
figure.savefig("simulator.png")
