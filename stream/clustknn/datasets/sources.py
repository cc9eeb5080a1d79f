"""From a SOURCE, as the commands take it, to its ratings."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from clustknn.datasets import synthetic
from clustknn.datasets.options import DEFAULTS, ReadOptions
from clustknn.datasets.table import Item, OnProgress, RatingTable
from clustknn.errors import UserError
from clustknn.scale import Scale

LAYOUTS = {
    "u.data": ("\t", "u.item", "|"),
    "ratings.dat": ("::", "movies.dat", "::"),
    "ratings.csv": (",", "", ""),
}


def load(source: str, options: ReadOptions = DEFAULTS, progress: OnProgress | None = None) -> RatingTable:
    if source in synthetic.STREAMS:
        users, items, ratings, habits = synthetic.STREAMS[source]
        return replace(synthetic.generate(users, items, ratings, habits=habits), name=source)
    folder = Path(source) if Path(source).exists() else Path(os.environ.get("CLUSTKNN_DATA_DIR", ""), source)
    for name, (delimiter, movies, bar) in LAYOUTS.items():
        if (folder / name).exists():
            data = (folder / name).read_bytes().replace(delimiter.encode(), b",")
            frame = pl.read_csv(data, has_header=not movies, infer_schema=False)
            user, item, rating, time = frame.get_columns()
            ids = [column.unique(maintain_order=True) for column in (user, item)]
            codes = [
                c.cast(pl.Enum(i)).to_physical().to_numpy().astype(np.int32)
                for c, i in zip((user, item), ids, strict=True)
            ]
            stars = rating.cast(pl.Float64).to_numpy().copy()
            times = (time.cast(pl.Int64) * 1000).to_numpy().astype("datetime64[ms]")
            scale = options.scale or Scale(float(stars.min()), float(stars.max()))
            lines = (folder / movies).read_text("latin-1").strip().split("\n") if movies else []
            catalogue = [Item(*line.split(bar)[:2]) for line in lines]
            return RatingTable(
                folder.name, ids[0].to_numpy(), ids[1].to_numpy(), *codes, stars, times, scale, catalogue
            )
    raise UserError(f"{source} is not a MovieLens folder")
