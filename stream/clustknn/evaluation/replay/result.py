"""A whole replay: our recommender beside classic ClustKNN and the baselines."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, get_args

from clustknn.evaluation.replay.baselines import Counts, Means, with_one_trending
from clustknn.evaluation.replay.figures import ALL, Group, by_visit
from clustknn.evaluation.replay.ours import Ours
from clustknn.evaluation.replay.protocol import Answers, ask
from clustknn.evaluation.replay.stream import Stream
from clustknn.progress import OnProgress
from clustknn.settings import Algorithm, ModelSettings


@dataclass(frozen=True)
class Replay:
    stream: Stream
    settings: ModelSettings
    answers: Answers

    @cached_property
    def groups(self) -> dict[str, Group]:
        return by_visit(self.stream, self.answers)

    def summary(self) -> dict[str, Any]:
        """The chosen algorithm's figures on all users, then every method's for each kind of visit."""
        everyone = self.groups[ALL]
        return {
            "source": self.stream.table.name,
            "synthetic": self.stream.table.synthetic,
            "algorithm": self.settings.algorithm,
            "events": len(self.stream),
            "scored": everyone.scored,
            "likes": everyone.likes,
            **asdict(everyone.methods[self.settings.algorithm]),
            "groups": {name: asdict(group) for name, group in self.groups.items()},
        }


def replay(stream: Stream, settings: ModelSettings, progress: OnProgress | None = None) -> Replay:
    algorithms = dict.fromkeys((settings.algorithm, *get_args(Algorithm)))
    ours = [Ours(stream, settings.model_copy(update={"algorithm": each}), each) for each in algorithms]
    answers = ask(stream, [*ours, Counts(stream), Means(stream)], progress)
    return Replay(stream, settings, with_one_trending(answers))
