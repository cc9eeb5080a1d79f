"""Running many trials on the same folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from clustknn.datasets.table import RatingTable, UserAttributes
from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.neighbourhood import Toolbox
from clustknn.evaluation.knn.options import KnnOptions
from clustknn.evaluation.knn.workers import Workers
from clustknn.evaluation.study.folds import Folds
from clustknn.evaluation.study.options import FoldOptions
from clustknn.progress import OnProgress

Task = TypeVar("Task")
Result = TypeVar("Result")

_CLUSTER_COUNTS = (2, 5, 10, 25, 50, 100, 200, 400, 800)


@dataclass(frozen=True)
class Bench:
    """What every trial shares."""

    folds: Folds
    toolbox: Toolbox

    @classmethod
    def of(
        cls, table: RatingTable, options: FoldOptions, knn: KnnOptions, known: UserAttributes | None
    ) -> Self:
        attributes = None if known is None else Attributes.of(known, table.user_ids)
        return cls(Folds.deal(table, options.folds, options.seed), Toolbox(knn, options.seed, attributes))

    def run(
        self,
        trial: Callable[["Bench", Task], Result],
        tasks: Sequence[Task],
        workers: Workers,
        progress: OnProgress | None,
    ) -> list[Result]:
        """The workers get trials or search blocks, never both: all of them could end up waiting on blocks."""
        if self.toolbox.options.search == "blocks":
            bench = replace(self, toolbox=replace(self.toolbox, workers=workers))
            outcomes = Workers().map(trial, bench, tasks)
        else:
            outcomes = workers.map(trial, self, tasks)
        results = []
        for result in outcomes:
            results.append(result)
            if progress:
                progress(len(results), len(tasks))
        return results

    def cluster_counts(self) -> list[int]:
        """A range worth trying, up to one cluster for every four users."""
        most = max(2, len(self.folds.table.user_ids) // 4)
        return [count for count in _CLUSTER_COUNTS if count <= most][-6:]
