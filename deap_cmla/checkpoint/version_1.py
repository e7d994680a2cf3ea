"""Migration from format version 1, which stored each object's attributes under its class name."""

import math
from hashlib import blake2b
from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import SearchContext
from deap_cmla.ranking.incumbent import Incumbent, find_best
from deap_cmla.ranking.noise import NoiseHandler
from deap_cmla.ranking.race import Race
from deap_cmla.state import USER_TYPE_PREFIX, Saved, StateDeserializer, StateSerializer
from deap_cmla.strategies.base import Strategy
from deap_cmla.strategies.linkage import LinkageEDA
from deap_cmla.trials.history import TrialHistory
from deap_cmla.trials.index import CandidateIndex
from deap_cmla.trials.pending import REPEATS, SAMPLE, WARM_START, Generation, PendingTrials
from deap_cmla.trials.results import TrialResults

# The distributions, with the attributes that are still stored. The rest is derived.
_DISTRIBUTIONS = {
    "Marginals": ("marginals", "tables", "gaussians"),
    "Bernoulli": ("bernoulli", "ones"),
    "Categorical": ("categorical", "masses"),
    "Gaussian": ("gaussian", "mean", "std", "path"),
}
_ALGORITHM_KEYS = {
    f"_{key}": key for key in ("model", "z_scores", "members", "teams", "turn", "kept")
}
_DROPPED = {
    *("_space", "_no_rows", "_handed_out", "_first_ticket", "_violation", "_repair"),
    *("_proposal", "_next_probe", "_probed_key"),
}


class _Record(Saved):
    """An object of a version 1 file, which is stored again under `state_type`."""

    def __init__(self, state_type: str, state: dict[str, Any]) -> None:
        vars(self)["state_type"], self.state = state_type, state

    def __getitem__(self, key: str) -> Any:
        return self.state[key]

    def to_state(self) -> dict[str, Any]:
        return self.state


class _RecordReader(StateDeserializer):
    def create_object(self, state_type: str, state: dict[str, Any], template: Any) -> Saved:
        record = _Record(USER_TYPE_PREFIX + state_type, {})
        self.references.append(record)
        record.state = {name: self.deserialize(item) for name, item in state.items()}
        new_type, *keys = _DISTRIBUTIONS.get(state_type, ("", ""))
        if state.keys() >= set(keys):
            vars(record)["state_type"], record.state = new_type, {k: record[k] for k in keys}
        return record


def migrate_version_1(
    header: dict[str, Any], arrays: dict[str, Array], template: Strategy
) -> tuple[Strategy, Any]:
    """The strategy and the run state of a version 1 file. `template` is left as it is."""
    reader = _RecordReader(arrays, template.space)
    old, old_run = (
        reader.deserialize(header["strategy"]).state,
        reader.deserialize(header["ledger"]),
    )
    search = old.pop("_search") if "_proposal" in old else None
    state = _migrate_strategy(old, old_run, search, template)
    run_state = old_run and _migrate_run_state(old_run.state, template, state["noise"].is_declared)

    serializer = StateSerializer()
    descriptions = serializer.serialize([_Record(template.state_type, state), run_state])
    deserializer = StateDeserializer(serializer.arrays, template.space)
    strategy, run_state = deserializer.deserialize(descriptions, [template])
    if isinstance(strategy, LinkageEDA) and search:
        links = search["methods"][1]["links"]
        strategy.add_links((first, second) for first in links for second in links[first])
    return strategy, run_state


def _migrate_strategy(
    old: dict[str, Any], old_run: _Record | None, search: _Record | None, template: Strategy
) -> dict[str, Any]:
    best, evaluations = old.pop("_best"), old.pop("_evaluations")
    state = {
        "rng": old.pop("_rng"),
        "generation_count": old.pop("_generation"),
        "weights": old.pop("_weights"),
        "warm_start": old.pop("_warm_start"),
        "last_warm_start": old_run and old_run["warm_start"],
        "evaluations": evaluations,
        "best": best and Incumbent(best[0], best[1]),
        "noise": _migrate_noise(old.pop("_evidence"), old["_no_rows"], search is not None),
        "pending": PendingTrials(),
        "generations": [],
    }
    state["pending"].next_id = evaluations
    if search:
        state |= {"context": _migrate_context(search, state["rng"], template), "emitter": None}
    if current := old.pop("_current"):
        _migrate_generation(current, old.get("_proposal"), old_run, state)
    state["has_scores"] = state["best"] is not None
    state["history"] = _create_history(state, old_run, template)

    keys = {name: key for name, key in _ALGORITHM_KEYS.items() if key in template.state_attributes}
    ignored = _DROPPED | template.derived_attributes
    # What is left belongs to the algorithm, which may be a user's.
    return state | {keys.get(n, n): old[n] for n in old if n.startswith("_") and n not in ignored}


def _migrate_noise(evidence: _Record | None, no_rows: Array, is_detecting: bool) -> NoiseHandler:
    noise = NoiseHandler(no_rows, is_detecting=is_detecting)
    if evidence:
        noise.declare_noise()
        race = noise.race = Race(
            evidence["rows"], evidence["nominee"] and Incumbent(*evidence["nominee"])
        )
        race.counts, race.means = evidence["counts"], evidence["means"]
        race.noise_std, race.repeat_budget = evidence["noise"], evidence["credit"]
        race.round_indices, race.max_deviations = evidence["slots"], np.zeros(len(race.counts))
    return noise


def _migrate_context(search: _Record, rng: np.random.Generator, template: Any) -> SearchContext:
    """A context whose index holds the candidates that the search remembered."""
    context, memory = SearchContext(template.space, rng, template.batch_size), search["memory"]
    digests, levels = map(np.concatenate, zip(memory["older"], memory["recent"], strict=True))
    # A level is the value times 2**-56 unless the candidate failed or is infeasible; 0 is no level.
    is_value = (levels != 0) & (levels > -(2.0**969))
    fitness = np.tile([-math.inf, math.nan], (len(levels), 1))
    fitness[is_value] = np.outer(levels[is_value], [0, 2.0**56]) + 0.0
    context.index.uses_blake2, context.index.digest_size, context.index.packs_bits = True, 8, False
    context.index.enumerated_count = memory["enumerated"]
    context.index.set_fitness(digests.astype("<i8").view("V8").tolist(), fitness)
    return context


def _migrate_generation(
    current: _Record, proposal: Array | None, old_run: _Record | None, state: dict[str, Any]
) -> None:
    """Split the one open generation into its leading extra rows and the algorithm's own."""
    extras, size, told = current["extras"], current["size"], current["told"]
    waiting, checked = current["waiting"][: current["checked"]], current["checked"]
    violations = np.zeros(checked) if current["violations"] is None else current["violations"]
    fitness = np.full((told + checked, 1 + max(len(state["weights"]), 1)), -math.inf)
    if told:
        fitness[:told] = current["keys"]
    fitness[told:, 0] = 0.0 - violations
    is_finished = np.append(np.ones(told, bool), violations > 0)
    if old_run:
        is_finished[told:] |= _apply_early_results(old_run.state, waiting, fitness[told:], state)

    # The rows of a generation that keeps none are not needed, once they have a fitness.
    kept = current["candidates"]
    known_rows = [kept, current["waiting"]] if len(kept) == told else []
    for start, stop in (0, len(extras)), (len(extras), size):
        if start == stop:
            continue
        kind = SAMPLE if start or not len(extras) else WARM_START if stop == size else REPEATS
        source = extras if kind != SAMPLE else proposal
        if kind == SAMPLE and proposal is not None:
            kind = WARM_START  # The new search did not propose these rows.
        drawn = min(max(told + checked, start), stop)
        generation = Generation(kind, stop - start, extras[:0], None, current["kept_rows"] >= stop)
        generation.drawn_count = drawn - start
        unscreened = current["waiting"][drawn - told : max(stop - told, 0)]
        generation.unscreened_rows = unscreened if source is None else source[drawn - start :]
        if generation.keeps_rows:
            generation.rows = [np.concatenate(known_rows or [kept])[start:drawn]]
        (finished,), (queued,) = (
            is_finished[start:drawn].nonzero(),
            (~is_finished[start:drawn]).nonzero(),
        )
        if len(finished):
            generation.set_fitness(finished, fitness[start + finished])
        if len(queued):
            state["pending"].add(generation, waiting[start + queued - told], queued)
        state["noise"].is_repeat_pending |= kind == REPEATS
        state["generations"].append(generation)


def _apply_early_results(
    old_run: dict[str, Any], waiting: Array, fitness: Floats, state: dict[str, Any]
) -> Array:
    """Record the workers' results that waited for an earlier one. Returns a mask of `waiting`."""
    is_finished = np.zeros(len(waiting), bool)
    indices, cache = list(range(len(waiting))), old_run["cache"]
    if cache:
        # Results were numbered by evaluation, and a cached row had none.
        digests = [blake2b(row, digest_size=16).digest() for row in waiting]
        cached = set(cache["digests"].view("V16").tolist())
        indices = sorted(
            {d: i for i, d in reversed(list(enumerate(digests))) if d not in cached}.values()
        )
    first_number = old_run["evaluations"]
    for number, (result,) in sorted(old_run["early"].items()):
        index = indices[number - first_number]
        if isinstance(result, _Record):
            old_run["failed"] += 1
            old_run["failures"].append((waiting[index], result["error"]))
            row = np.append(-math.inf, np.full(fitness.shape[1] - 1, math.nan))
        else:
            row = np.array(result if isinstance(result, list | tuple) else [0.0, result])
            if not state["weights"] or len(row) != fitness.shape[1]:
                continue
            row[1:] *= state["weights"]
        if cache:
            cache.state["digests"] = np.append(
                cache["digests"], np.frombuffer(digests[index], np.uint8)
            )
            cache.state["keys"] = np.vstack([cache["keys"].reshape(-1, len(row)), row])
        row[0] += fitness[index, 0]
        fitness[index], is_finished[index] = row, True
        old_run["evaluations"] += 1
        state["evaluations"] += 1
        trial = find_best(range(1), waiting[index, None], row[None])
        if trial and trial.beats(state["best"]):
            state["best"] = trial
    return is_finished


def _create_history(
    state: dict[str, Any], old_run: _Record | None, template: Strategy
) -> TrialHistory:
    """Version 1 kept no trials but the best, so the others count as dropped."""
    history = TrialHistory(template.space)
    if best := state["best"]:
        results = TrialResults(np.array([best.fitness]), state["weights"])
        history.append(range(1), best.row[None], results)
    total_count = max(old_run["evaluations"] if old_run else state["evaluations"], len(history))
    history.dropped_count, history.total_count = total_count - len(history), total_count
    return history


def _migrate_run_state(old_run: dict[str, Any], template: Strategy, is_noisy: bool) -> _Record:
    counts, fitness = old_run["log"]
    cache = None
    if old := old_run["cache"]:
        index = CandidateIndex(template.space)
        index.uses_blake2, index.packs_bits = True, False
        index.set_fitness(old["digests"].view("V16").tolist(), old["keys"])
        cache = _Record(
            "result_cache",
            {"index": index, "stores_results": True, "hit_streak": old["hits_in_a_row"]},
        )
    state = {
        **{key: old_run[key] for key in ("evaluations", "generations", "failures", "log_stride")},
        "generation_evaluations": int(counts[1, -1]) if counts.size else 0,
        "failed_count": old_run["failed"],
        "skipped_prior_count": 0,
        "improved_at": old_run["improved_at"],
        "progress": old_run["best_key"],
        "is_progress_noisy": is_noisy,
        "cache": cache,
        "log": (counts, fitness, np.full(counts.shape[1], np.nan)),
    }
    return _Record("run_state", state)
