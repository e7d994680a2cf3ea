"""Pickles that hold lambdas, closures, DEAP's individuals and the syntax of current Python."""

import annotationlib
import contextlib
import ctypes
import functools
import importlib
import io
import itertools
import operator
import pickle
import sys
import uuid
from collections.abc import Callable
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, TypeAliasType

import cloudpickle
import numpy as np
from deap.creator import MetaCreator

from deap_cmla.arrays import Array
from deap_cmla.parallel.generators import GENERATOR_TYPES

type Reduction = tuple[Any, ...]

PROTOCOL = 4  # 5 would deliver a read-only array as read-only, unlike a copy

_NUMBER_TYPES = frozenset({int, float, np.int64, np.uint64, np.float64})
_CachedFunction = type(functools.cache(abs))
_sentinel_ids: dict[sentinel, str] = {}
_sentinels_by_id: dict[str, sentinel] = {}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, generators: list[Any]) -> None:
        super().__init__(file, protocol=PROTOCOL)
        self._generators = generators

    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        if cls is MetaCreator:
            # cloudpickle would decompose a class that `creator` no longer holds under its name.
            return NotImplemented
        if cls is FunctionType:
            return self._reduce_function(value)
        if cls is CodeType:
            # cloudpickle drops the filename, which a worker's traceback needs.
            return _load_code, (self.dispatch_table[CodeType](value)[1], value.co_filename)
        if cls is itertools.repeat and operator.length_hint(value, -1) < 0:
            return cls, (next(value),)  # DeltaPenalty stores a scalar `delta` in one
        if cls is annotationlib.ForwardRef:
            return cls, (value.__forward_arg__,)  # without the whole namespace that it refers to
        if cls in _BY_VALUE_REDUCERS and not _is_importable(value):
            return _BY_VALUE_REDUCERS[cls](value)
        if isinstance(cls, MetaCreator) and issubclass(cls, np.ndarray):
            # DEAP pickles these gene by gene, which is over ten times slower.
            return _load_array_individual, (cls, np.asarray(value)), vars(value)
        if issubclass(cls, ctypes.CDLL):
            raise TypeError("cannot pickle a ctypes library")  # it would fail only on loading
        if issubclass(cls, GENERATOR_TYPES):
            self._generators.append(value)
        return super().reducer_override(value)

    def _reduce_function(self, function: FunctionType) -> Any:
        try:
            reduction = super().reducer_override(function)
        except NameError:  # an annotation uses a name that is imported under TYPE_CHECKING
            return self._reduce_function(_copy_with_string_annotations(function))
        if reduction is NotImplemented:
            return reduction
        _, slots = reduction[2]
        namespace = slots["__globals__"]
        for name in [name for name, value in namespace.items() if type(value) is LazyImportType]:
            try:
                namespace[name] = namespace[name].resolve()
            except ImportError:  # an optional dependency, which the function may never use
                del namespace[name]
        slots["_cloudpickle_submodules"] += _import_used_submodules(function.__code__, namespace)
        return reduction


def _import_used_submodules(code: CodeType, namespace: dict[str, Any]) -> list[ModuleType]:
    """The submodules that `code` reaches as attributes, which `lazy import a.b` loads only then."""
    modules = [value for value in namespace.values() if type(value) is ModuleType]
    for package in modules:  # the list grows
        prefix = f"{package.__name__}."
        lazy_paths = [path for path in list(sys.lazy_modules) if path.startswith(prefix)]
        lazy_names = {path.removeprefix(prefix).partition(".")[0] for path in lazy_paths}
        for name in code.co_names:
            if name in lazy_names or prefix + name in sys.modules:
                with contextlib.suppress(ImportError):
                    submodule = importlib.import_module(prefix + name)
                    if type(submodule) is ModuleType and submodule not in modules:
                        modules.append(submodule)
    for constant in code.co_consts:
        if type(constant) is CodeType:
            modules += _import_used_submodules(constant, namespace)
    return modules


def _is_importable(value: Any) -> bool:
    module = None if value.__module__ == "__main__" else sys.modules.get(value.__module__)
    path = getattr(value, "__qualname__", value.__name__).split(".")
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path, module) is value


def _copy_with_string_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        argdefs=function.__defaults__,
        closure=function.__closure__,
        kwdefaults=function.__kwdefaults__,
    )
    for name in "__module__", "__name__", "__qualname__", "__doc__", "__dict__":
        setattr(copy, name, getattr(function, name))
    as_strings = annotationlib.Format.STRING
    copy.__annotations__ = annotationlib.get_annotations(function, format=as_strings)
    return copy


def _reduce_sentinel(value: sentinel) -> Reduction:
    sentinel_id = _sentinel_ids.setdefault(value, uuid.uuid4().hex)
    _sentinels_by_id[sentinel_id] = value
    return _load_sentinel, (sentinel_id, value.__name__)


def _load_sentinel(sentinel_id: str, name: str) -> sentinel:
    """One object per ID and process, so that identity survives separate pickles."""
    value = _sentinels_by_id.setdefault(sentinel_id, sentinel(name))
    _sentinel_ids[value] = sentinel_id
    return value


def _reduce_type_alias(alias: TypeAliasType) -> Reduction:
    # The value is sent as source text, since it may be recursive or undefined at run time.
    text = annotationlib.call_evaluate_function(alias.evaluate_value, annotationlib.Format.STRING)
    create_alias = functools.partial(TypeAliasType, type_params=alias.__type_params__)
    return create_alias, (alias.__name__, text)


def _reduce_cached_function(function: Any) -> Reduction:
    return _load_cached_function, (function.__wrapped__, function.cache_parameters())


def _load_cached_function(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


# `pickle` saves these by name, which fails in a worker that has not imported the script.
_BY_VALUE_REDUCERS: dict[type, Callable[[Any], Reduction]] = {
    sentinel: _reduce_sentinel,
    TypeAliasType: _reduce_type_alias,
    _CachedFunction: _reduce_cached_function,
}


def _load_array_individual(cls: type[Array], genes: Array) -> Array:
    return genes.view(cls)


def _load_code(arguments: tuple[Any, ...], filename: str) -> CodeType:
    return CodeType(*arguments).replace(co_filename=filename)


def _is_numeric(value: object) -> bool:
    if type(value) is np.ndarray:
        return not value.dtype.hasobject
    return type(value) is list and _NUMBER_TYPES.issuperset(map(type, value))


def dumps(value: object, generators: list[Any] | None = None) -> bytes:
    """`value` as bytes that `pickle.loads` reads. Its random generators go into `generators`."""
    if _is_numeric(value):  # most chunks and results; cloudpickle takes over twice as long
        return pickle.dumps(value, PROTOCOL)
    file = io.BytesIO()
    _Pickler(file, [] if generators is None else generators).dump(value)
    return file.getvalue()
