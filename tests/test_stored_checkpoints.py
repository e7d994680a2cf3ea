"""Files that were written earlier still resume. `checkpoints/write.py` makes them."""

import json
import shutil
from hashlib import blake2b

import numpy as np
import pytest
from checkpoints.write import (
    DIRECTORY,
    STORED_EVALUATIONS,
    get_stored_path,
    list_stored_runs,
    run,
    score,
)

from deap_cmla import (
    PBIL,
    AutoEDA,
    Binary,
    Choice,
    LinkageEDA,
    Space,
    Univariate,
    checkpoint,
    minimize,
)
from deap_cmla.checkpoint import migrations
from deap_cmla.state import USER_TYPE_PREFIX, Saved

VERSIONS = range(1, checkpoint.file.VERSION + 1)


def read_header(path, object_hook=None):
    with np.load(path) as archive:
        return json.loads(archive["header"].tobytes(), object_hook=object_hook), dict(archive)


def read_cached_digests(path):
    name = dict(list_objects(path))["Cache"]["digests"]["array"]
    return set(read_header(path)[1][name].view("V16").tolist())


def list_objects(path):
    """The type and the state of every object in a file."""
    objects = []
    read_header(path, lambda entry: objects.append(entry.get("object")) or entry)
    return list(filter(None, objects))


@pytest.mark.parametrize(
    ("version", "kind", "case"), [(v, *pair) for v in VERSIONS for pair in list_stored_runs(v)]
)
def test_a_stored_run_resumes(kind, case, version, tmp_path):
    path = shutil.copy(get_stored_path(kind, case, version), tmp_path)
    stored, calls = run(kind, case, path, 1)
    assert len(calls) <= 1
    assert stored.evaluations == stored.history.total_count == stored.logbook[-1]["evals"] > 0
    assert stored.value == score(case, stored.x)

    resumed, calls = run(kind, case, path, 900)
    assert 0 < resumed.evaluations - stored.evaluations == pytest.approx(len(calls), abs=1)
    assert resumed.generations > stored.generations
    assert resumed.feasible
    assert resumed.value == score(case, resumed.x) >= stored.value


def test_a_version_1_run_continues_without_a_repeat(kind, tmp_path):
    path = shutil.copy(get_stored_path(kind, "bits", 1), tmp_path)
    cached = read_cached_digests(path)
    resumed, (_, *calls) = run(kind, "bits", path, 700)
    assert len(cached) == STORED_EVALUATIONS
    assert not {blake2b(bytes(x.tolist()), digest_size=16).digest() for x in calls} & cached
    if not issubclass(kind, AutoEDA):
        uninterrupted, expected = run(kind, "bits", None, 700)
        assert np.array_equal(calls, expected[STORED_EVALUATIONS:])
        assert str(resumed.logbook) == str(uninterrupted.logbook)


@pytest.mark.parametrize("strategy_class", [AutoEDA, LinkageEDA])
def test_a_version_1_search_remembers_its_candidates(strategy_class):
    path = get_stored_path(strategy_class, "bits", 1)
    cached = read_cached_digests(path)
    strategy, rows = checkpoint.load(path, strategy_class(24, seed=1)), []
    while len(rows) < 500:
        rows += (block := strategy.ask()).tolist()
        strategy.tell([score("bits", row) for row in block])
    # A probe for noise is the one repeat that is allowed.
    assert sum(blake2b(bytes(row), digest_size=16).digest() in cached for row in rows) <= 1


def test_a_version_2_model_of_pairs_still_predicts_the_optimum():
    strategy = checkpoint.load(get_stored_path(AutoEDA, "bits", 2), AutoEDA(24, seed=1))
    model = strategy._emitter.members[0].model
    optimum = model.find_optima(np.zeros(24, np.uint8), np.random.default_rng(1))[0]
    assert score("bits", optimum) == strategy.best.value


def test_version_1_links_are_kept():
    strategy = checkpoint.load(get_stored_path(LinkageEDA, "bits", 1), LinkageEDA(24, seed=1))
    assert strategy.groups == [[0, 1, 2, 3, 4, 5, 6]]


@pytest.mark.parametrize(("version", "expected_tag"), [(2, 20), (3, 10), (4, 1)])
def test_migrations_apply_in_order_from_the_stored_version(version, expected_tag, monkeypatch):
    steps = {
        2: {"proposal": lambda state: state | {"tag": state["tag"] + 1}},
        3: {"proposal": lambda state: state | {"tag": state["tag"] * 10}},
    }
    monkeypatch.setattr(migrations, "_MIGRATIONS_BY_VERSION", steps)
    deserializer = migrations.MigratingDeserializer({}, Space(1), version)
    assert deserializer.deserialize({"object": ["proposal", {"tag": 1}]}).tag == expected_tag


class Population(Saved):
    def __init__(self):
        self.n = 0


class Mine(Univariate):
    """The strategy that wrote `user-classes.ckpt`, whose names are those in the file."""

    def __init__(self, space, seed):
        super().__init__(space, margin=None, seed=seed)
        self._pop, self._turn = Population(), 0

    def _plan(self):
        self._pop.n += 1
        self._turn += 1
        return 10 + self._pop.n + self._turn

    def _learn(self, candidates, fitness):
        self._model.blend(candidates[fitness[:, 1].argsort()[-3:]], 0.3)


@pytest.mark.parametrize(
    ("name", "strategy_class", "cache"),
    [("user-classes", Mine, False), ("out-of-order", PBIL, True)],
)
def test_special_version_1_files_continue_exactly(name, strategy_class, cache, tmp_path):
    def compute_loss(x):
        genes = space.encode(x)
        return float(np.sin(genes @ np.arange(15)) + genes.sum())

    def search(path):
        strategy = strategy_class(space, seed=1)
        result = minimize(compute_loss, strategy, max_generations=12, cache=cache, checkpoint=path)
        return result.value, result.evaluations * cache, *np.hstack(strategy.marginals).round(12)

    space = Space([Binary(12), Choice([0, 1, 2], size=3)])
    assert search(shutil.copy(DIRECTORY / "v1_cases" / f"{name}.ckpt", tmp_path)) == search(None)


@pytest.mark.parametrize(("kind", "case"), list_stored_runs())
def test_stored_keys_are_declared_and_change_only_with_the_version(kind, case, tmp_path):
    run(kind, case, tmp_path / "fresh", STORED_EVALUATIONS)
    declared = {cls.state_type: cls.state_attributes for cls in list_subclasses(Saved)}
    for path in tmp_path / "fresh", get_stored_path(kind, case):
        for state_type, state in list_objects(path):
            assert not state_type.startswith(USER_TYPE_PREFIX)
            assert state.keys() == declared[state_type].keys(), state_type


def list_subclasses(cls):
    return [found for child in cls.__subclasses__() for found in [child, *list_subclasses(child)]]
