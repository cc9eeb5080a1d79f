"""The running system's figures, read from Prometheus and drawn as one panel."""

import math
from typing import NamedTuple, Self

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from local.prometheus import Prometheus

LATENCY = "sum by (le) (increase(clustknn_list_latency_seconds_bucket[SPAN]))"
PER_PREDICTION = " / sum(increase(clustknn_predictions_total[SPAN]))"
PER_LIKE = " / sum(increase(clustknn_likes_total[SPAN]))"
QUERIES = {
    "events": "sum(clustknn_events_total)",
    "rate": "sum(rate(clustknn_events_total[2s]))",
    "lag": "clustknn:lag",
    "backlog": "max(clustknn_scorer_backlog)",
    "lists": "sum(clustknn_lists_written_total)",
    "users": "max(clustknn_users)",
    "clusters": "max(clustknn_clusters)",
    "snapshot": "max(clustknn_snapshot_number)",
    "p50": f"histogram_quantile(0.5, {LATENCY})",
    "p99": f"histogram_quantile(0.99, {LATENCY})",
    "mae": "sum(increase(clustknn_prediction_absolute_error_total[SPAN]))" + PER_PREDICTION,
    "hit_rate": 'sum(increase(clustknn_hits_total{list="personal"}[SPAN]))' + PER_LIKE,
    "trending": 'sum(increase(clustknn_hits_total{list="trending"}[SPAN]))' + PER_LIKE,
}

Rows = dict[str, Text]


class Figures(NamedTuple):
    """What is not known yet is NaN."""

    events: float
    rate: float
    lag: float
    backlog: float
    lists: float
    users: float
    clusters: float
    snapshot: float
    p50: float
    p99: float
    mae: float
    hit_rate: float
    trending: float

    @classmethod
    def read(cls, prometheus: Prometheus, seconds: float) -> Self:
        """Latency and accuracy are taken over the last `seconds`."""
        span = f"{math.ceil(seconds * 1000)}ms"
        found = {name: prometheus.query(query.replace("SPAN", span)) for name, query in QUERIES.items()}
        return cls(**{name: samples[0].value if samples else math.nan for name, samples in found.items()})

    def volume(self) -> Rows:
        return {
            "Ingest": _fill("{} events/s, {} waiting in Kafka", self.rate, self.lag),
            "Model": _fill("{} users in {} clusters, snapshot {}", self.users, self.clusters, self.snapshot),
            "Lists": _fill("{} written, {} waiting", self.lists, self.backlog),
        }

    def quality(self) -> Rows:
        hits = "{} of likes were in the user's top 10, {} in trending's"
        return {
            "Freshness": _fill("{} ms from event to list (p50), {} ms (p99)", self.p50 * 1e3, self.p99 * 1e3),
            "Error": _fill("{} MAE, each rating predicted before it is learnt", self.mae, form=".3f"),
            "Hit rate": _fill(hits, self.hit_rate, self.trending, form=".1%"),
        }


def panel(done: float, total: int, rows: Rows) -> RenderableType:
    bar = Table.grid(padding=(0, 2))
    bar.add_row(ProgressBar(total, done, width=40), _fill("{} of {} events", done, total))
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", min_width=10)
    for label, text in rows.items():
        table.add_row(label, text)
    return Padding(Group(bar, table), (0, 2), expand=False)


def _fill(template: str, *values: float, form: str = ",.0f") -> Text:
    first, *rest = template.split("{}")
    text = Text(first)
    for value, words in zip(values, rest, strict=True):
        text.append("-" if math.isnan(value) else format(value, form), "bold cyan").append(words)
    return text
