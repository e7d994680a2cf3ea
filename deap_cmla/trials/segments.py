"""The storage of a history.

The trials of one `append` form a *run*, and what they share is stored once. Appending is on the
path of every evaluation and reading is rare, so runs are expanded to rows only when they are read.
"""

import json
import uuid
from collections.abc import Mapping, Sequence

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.trials.codec import GeneCodec
from deap_cmla.trials.results import FAILED
from deap_cmla.trials.scores import pad_objective_columns

#: `first_id` and `seconds` have this value if the run's trials have their own in `listed_ids` or
#: `listed_seconds`. Otherwise the IDs are consecutive, and the trials share the seconds equally.
LISTED = -(2**62)
RUN_DTYPE = np.dtype(
    [
        *(("length", "<i8"), ("first_id", "<i8"), ("seconds", "<f8")),
        *(("start_time", "<f8"), ("worker", "<i4"), ("state", "u1")),
    ]
)

#: By row index: the JSON text of a trial's error, or null, and its extra values.
type Annotations = dict[int, str]


class Segment:
    """Consecutive trials of a history. It never changes, so a checkpoint writes it once.

    `arrays` are the `runs`, `listed_ids`, `listed_seconds`, `bits`, `other_genes` and `scores`,
    which have a row of the negated violation and the weighted values for each trial. A value of
    weight 0 is stored unweighted.
    """

    def __init__(
        self, arrays: dict[str, Array], annotations: Annotations, name: str | None = None
    ) -> None:
        self.arrays = arrays
        self.annotations = annotations
        self.name = name or uuid.uuid4().hex
        self.byte_count = sum(array.nbytes for array in arrays.values())
        self.byte_count += sum(len(text) + 120 for text in annotations.values())

    def __len__(self) -> int:
        return len(self.arrays["scores"])

    def expand(self, codec: GeneCodec) -> dict[str, Array]:
        """Columns with one row per trial."""
        arrays, runs = self.arrays, self.arrays["runs"]
        lengths = runs["length"]
        starts = lengths.cumsum() - lengths
        trial_ids = np.arange(len(self)) + (runs["first_id"] - starts).repeat(lengths)
        trial_ids[(runs["first_id"] == LISTED).repeat(lengths)] = arrays["listed_ids"]
        seconds = (runs["seconds"] / lengths).repeat(lengths)
        seconds[(runs["seconds"] == LISTED).repeat(lengths)] = arrays["listed_seconds"]
        elapsed = np.nancumsum(seconds) - np.nan_to_num(seconds)
        offsets = elapsed - elapsed[starts].repeat(lengths)
        states, annotations = runs["state"].repeat(lengths), np.full(len(self), None)
        for index, text in self.annotations.items():
            annotations[index] = text
            if not text.startswith("[null"):
                states[index] = FAILED
        return {
            "trial_ids": trial_ids,
            "genes": codec.unpack(arrays["bits"], arrays["other_genes"], lengths),
            "scores": arrays["scores"],
            "states": states,
            "seconds": seconds,
            "start_times": runs["start_time"].repeat(lengths) + offsets,
            "workers": runs["worker"].repeat(lengths),
            "annotations": annotations,
        }

    @classmethod
    def from_columns(cls, columns: Mapping[str, Array], codec: GeneCodec) -> Segment:
        """The reverse of `expand`."""
        runs = np.ones(len(columns["scores"]), RUN_DTYPE)
        runs["first_id"], runs["seconds"] = columns["trial_ids"], columns["seconds"]
        runs["start_time"], runs["worker"] = columns["start_times"], columns["workers"]
        runs["state"] = columns["states"]
        bits, others = codec.pack(columns["genes"], run_per_row=True)
        arrays = {
            "runs": runs,
            "listed_ids": np.zeros(0, np.int64),
            "listed_seconds": np.zeros(0),
            "bits": np.frombuffer(bits, np.uint8),
            "other_genes": np.frombuffer(others, np.uint8),
            "scores": columns["scores"],
        }
        return cls(arrays, {i: text for i, text in enumerate(columns["annotations"]) if text})

    def to_arrays(self) -> dict[str, Array]:
        """The segment as numeric arrays only."""
        text = json.dumps(list(self.annotations.items()))
        return self.arrays | {"annotations": np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str | None = None) -> Segment:
        """The reverse of `to_arrays`."""
        arrays = dict(arrays)
        return cls(arrays, dict(json.loads(arrays.pop("annotations").tobytes())), name)


def concatenate_tables(tables: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Each array of the first table, continued by those of the others."""
    names = [name for name in tables[0] if name != "scores"]
    arrays = {name: np.concatenate([table[name] for table in tables]) for name in names}
    return arrays | {"scores": concatenate_scores([table["scores"] for table in tables])}


def concatenate_scores(parts: Sequence[Floats]) -> Floats:
    """Trials that failed before the first score have one NaN, whatever the objective count."""
    width = max(part.shape[1] for part in parts)
    return np.concatenate(
        [part if part.shape[1] == width else pad_objective_columns(part, width) for part in parts]
    )


def concatenate_segments(first: Segment, second: Segment) -> Segment:
    """The trials of both segments."""
    later = {len(first) + index: text for index, text in second.annotations.items()}
    return Segment(concatenate_tables([first.arrays, second.arrays]), first.annotations | later)
