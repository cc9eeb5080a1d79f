"""`evaluate` and `tune`: cross-validation on a source, with no servers."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer
from pydantic import BaseModel, Field, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from clustknn.datasets.options import ReadOptions
from clustknn.evaluation.knn.options import KnnChoices, KnnOptions
from clustknn.evaluation.knn.workers import Workers, dask_workers, local_workers
from clustknn.evaluation.report import check_ready
from clustknn.evaluation.study.options import (
    NAMES,
    TUNABLE,
    AttributeOptions,
    StudyOptions,
    StudyPlan,
    TuneOptions,
    TunePlan,
)
from clustknn_services.cli.common import AsJson, err, flags, out, print_json, progress
from clustknn_services.cli.source import Source, read_source

if TYPE_CHECKING:
    from clustknn.datasets.table import RatingTable, UserAttributes
    from clustknn.evaluation.study.tables import Grid

commands = typer.Typer()

Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with charts.")]


def _algorithms(names: Iterable[str], default: str) -> Any:
    return typer.Option(
        "--algorithm", "-a", metavar="NAME", help=f"Any of {', '.join(names)}. Repeat for more. {default}"
    )


class StudySettings(BaseSettings, StudyOptions):
    model_config = SettingsConfigDict(env_prefix="CLUSTKNN_", env_ignore_empty=True)


class Pool(BaseModel):
    workers: int | None = Field(
        None, ge=1, description="How many threads to work on. By default, one a core."
    )
    dask: str | None = Field(None, min_length=1, description="Work on this Dask scheduler: tcp://HOST:8786.")

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if self.workers and self.dask:
            raise ValueError("--workers is ignored with --dask, whose cluster has its own")
        return self

    def open(self) -> AbstractContextManager[Workers]:
        return dask_workers(self.dask) if self.dask else local_workers(self.workers or os.cpu_count() or 1)


@commands.command(epilog="Example: clustknn evaluate ml-100k -a clustknn -a user-knn --report study.html")
@flags("reading", ReadOptions)
@flags("pool", Pool)
@flags("users", AttributeOptions)
@flags("knn", KnnOptions)
@flags("options", StudySettings)
def evaluate(
    source: Source,
    options: StudySettings,
    knn: KnnOptions,
    users: AttributeOptions,
    pool: Pool,
    reading: ReadOptions,
    algorithms: Annotated[list[str] | None, _algorithms(NAMES, "By default, all.")] = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Compare algorithms by cross-validation, as the ClustKNN paper does.

    The flags from --missing to --categorical are for clustknn-classic and user-knn.
    """
    plan = StudyPlan.of(algorithms or [], options, knn)
    if report:
        check_ready(report)
    from clustknn.evaluation.study import crossval, sweep, tables

    with pool.open() as workers:
        attributes, table = _attributes(source, users, [knn]), read_source(source, reading)
        with progress("Cross-validating") as advance:
            study = crossval.evaluate(table, plan, attributes, workers, advance)
        if as_json:
            print_json(
                _about(table, options.folds) | {"results": {n: r.facts() for n, r in study.results.items()}}
            )
        else:
            _print(tables.ratings_grid(study), tables.lists_grid(study), tables.search_grid(study))
        if report:
            from clustknn.evaluation.study.study_report import study_page

            with progress("Varying the clusters for the report") as advance:
                swept = sweep.sweep(study.bench, workers, advance)
            study_page(study, swept).write(report)
            err.print(f"Wrote {report}")


@commands.command(epilog="Example: clustknn tune ml-100k --clusters 50,100,200 --report tuning.html")
@flags("reading", ReadOptions)
@flags("pool", Pool)
@flags("users", AttributeOptions)
@flags("choices", KnnChoices, *(name for name in KnnChoices.model_fields if name != "measure"))
@flags("options", TuneOptions)
def tune(
    source: Source,
    options: TuneOptions,
    choices: KnnChoices,
    users: AttributeOptions,
    pool: Pool,
    reading: ReadOptions,
    algorithms: Annotated[list[str] | None, _algorithms(TUNABLE, "By default, the first two.")] = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Choose clusters, neighbours and measure by cross-validation, and print settings for the services."""
    plan = TunePlan.of(algorithms or [], options, choices)
    if report:
        check_ready(report)
    from clustknn.evaluation.study import tables, tuning

    with pool.open() as workers:
        attributes, table = _attributes(source, users, plan.variants), read_source(source, reading)
        with progress("Tuning") as advance:
            tuned = tuning.tune(table, plan, attributes, workers, advance)
    if as_json:
        print_json(_about(table, options.folds) | tuned.facts())
    else:
        _print(tables.tuning_grid(tuned))
        for remark in tuned.remarks():
            out.print(f"# {remark}")
        for name, value in tuned.settings().items():
            out.print(f"export {name}={value}")
    if report:
        from clustknn.evaluation.study.tuning_report import tuning_page

        tuning_page(tuned).write(report)
        err.print(f"Wrote {report}")


def _attributes(
    source: str, users: AttributeOptions, variants: Iterable[KnnOptions]
) -> "UserAttributes | None":
    if not users.wanted_by(variants):
        return None
    from clustknn.datasets.sources import load_user_attributes
    from clustknn.evaluation.knn.attributes import read_attributes

    known = (
        read_attributes(users.attributes, users.categorical)
        if users.attributes
        else load_user_attributes(source)
    )
    numeric, categorical = (", ".join(names) or "none" for names in (known.numeric, known.categorical))
    err.print(f"Attributes of {len(known.user_ids):,} users. Numeric: {numeric}. Categorical: {categorical}.")
    return known


def _about(table: "RatingTable", folds: int) -> dict[str, Any]:
    return {"source": table.name, "synthetic": table.synthetic, "scale": list(table.scale), "folds": folds}


def _print(*grids: "Grid") -> None:
    for title, columns, rows in grids:
        if rows:
            widths = [max(map(len, cells)) for cells in zip(columns, *rows, strict=True)]
            out.print(title, style="bold")
            for name, *cells in columns, *rows:
                out.print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
            out.print()
