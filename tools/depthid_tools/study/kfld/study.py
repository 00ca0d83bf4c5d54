"""The experiments of chapter 5, and their report."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from depthid.errors import DepthidError
from depthid.kernels.arrays import F32x2
from depthid_tools.harness.parallel import run_parallel
from depthid_tools.reporting.chart import Chart, Series
from depthid_tools.reporting.report import Report, Share, Table
from depthid_tools.study.arrays import Floats
from depthid_tools.study.jobs import Cache
from depthid_tools.study.kfld.feret import COMPONENTS, FEWEST_PEOPLE, METHODS, RANKS, Split, compare, curves, eye_causes
from depthid_tools.study.kfld.portraits import eye_patches
from depthid_tools.study.kfld.subspaces import gaussian, squared_distances

THESIS = {"KFLD": Share(0.886), "KFLD+v": Share(0.890)}
SIGMA_FACTORS = (0.2, 0.4, 2.0, 4.0)  # the other widths that are tried, as multiples of the chosen one


def run_study(
    report: Report,
    portraits: Sequence[F32x2],
    names: Sequence[str],
    cache: Cache,
    *,
    splits: int,
    sigma: float,
    seed: int,
) -> None:
    """People with a single image are left out: they can be neither learnt from nor probed."""
    images_of = Counter(names)
    kept = [index for index, name in enumerate(names) if images_of[name] > 1]
    everyone, people = np.unique([names[index] for index in kept], return_inverse=True)
    if len(everyone) < FEWEST_PEOPLE:
        raise DepthidError(
            f"Only {len(everyone)} people have two usable images or more. This study needs {FEWEST_PEOPLE}: "
            "it learns from some and is tested on the others."
        )
    images = np.array([portraits[index] for index in kept])
    squares, patches = squared_distances(images), eye_patches(images)
    random = np.random.default_rng(seed)
    draws = [Split.draw(people, random) for _ in range(splits)]
    counts = [count for count in COMPONENTS if count < min(len(draw.training) for draw in draws)]

    causes = cache.spread("Karklin's model", eye_causes, [(patches, draw.training, seed) for draw in draws])
    tasks = [(squares, v, people, draw, counts, sigma) for v, draw in zip(causes, draws, strict=True)]
    rates = np.array(run_parallel("Splits", compare, tasks))

    first = draws[0]
    report.results |= {"people": len(everyone), "images": len(kept), "single_images": len(names) - len(kept)}
    report.text += (
        f" {len(kept):,} images of {len(everyone):,} people; {len(names) - len(kept)} with one image are left out. "
        f"In each of {splits} random splits, {len(everyone) - len(first.gallery)} people train the methods and one "
        f"image of each of the other {len(first.gallery)} is the gallery. Their remaining images are the probes."
    )
    _add_rates(report, rates, counts)

    widths = {sigma: rates[:, METHODS.index("KFLD")]}
    for width in sigma * np.array(SIGMA_FACTORS):
        kernel = gaussian(squares, width)
        by_split = run_parallel(f"Sigma {width:g}", curves, [(kernel, people, draw, counts) for draw in draws])
        widths[width] = np.array(by_split)
    best = {float(width): Share(widths[width][..., 0].mean(axis=0).max()) for width in sorted(widths)}
    report.results["sigma"] = best
    table = Table("KFLD at its best count of components", ["Sigma", "Rank 1"], [*best.items()])
    report.add("The kernel's width", "", table)


def _add_rates(report: Report, rates: Floats, counts: list[int]) -> None:
    """`rates` is splits x methods x counts of components x ranks."""
    mean = rates.mean(axis=0)
    peaks = mean[..., 0].argmax(axis=1)
    at_peak = rates[:, np.arange(len(METHODS)), peaks]
    report.results["components"] = counts
    report.results["methods"] = {
        method: {
            "rank_1": at_peak[:, m, 0].mean(),
            "components": counts[peaks[m]],
            "by_split": at_peak[:, m, 0],
            "by_components": mean[m, :, 0],
            "cmc": mean[m, peaks[m]],
        }
        for m, method in enumerate(METHODS)
    }
    rows = [
        [method, *map(Share, (one.mean(), one.min(), one.max())), counts[peak], THESIS.get(method)]
        for method, one, peak in zip(METHODS, at_peak[..., 0].T, peaks, strict=True)
    ]
    gain = 100 * (at_peak[:, METHODS.index("KFLD+v"), 0] - at_peak[:, METHODS.index("KFLD"), 0])
    report.results["gain_from_v"], most_helped = gain / 100, rates[gain.argmax(), ..., 0]
    report.add(
        "Recognition",
        "As in the thesis, each method is shown at the count of components that did best on the probes, which flatters "
        f"them all. Adding v changes rank 1 by {gain.mean():+.2f} points on average, from {gain.min():+.1f} to "
        f"{gain.max():+.1f} over the splits; the thesis found +0.4, and +2.2 at most, on other data.",
        Table("Rank 1", ["Method", "Mean", "Worst split", "Best split", "Components", "Thesis, on FERET"], rows),
        Chart(
            "Rate against components (figure 5.3)",
            "Components",
            "Rank 1",
            _lines(counts, mean[..., 0]),
            good="Higher is better, and so is a line that rises with few components.",
        ),
        Chart(
            "The split where v helped most (figure 5.4)",
            "Components",
            "Rank 1",
            _lines(counts, most_helped),
            good="Higher is better.",
        ),
        Chart(
            "Cumulative match (figure 5.5)",
            "Rank",
            "Found",
            _lines(range(1, RANKS + 1), at_peak.mean(axis=0)),
            good="A line starts high, and soon reaches 100%.",
        ),
    )


def _lines(x: Sequence[int], by_method: Floats) -> dict[str, Series]:
    return {method: Series(list(x), y) for method, y in zip(METHODS, by_method, strict=True)}
