"""Leave-one-out on a small frontal set: descriptors, grids, regions and rules (figure 3.10, tables 3.4 and 4.1-3)."""

from itertools import product
from typing import get_args

import numpy as np

from depthid_tools.reporting.chart import Chart, Series
from depthid_tools.reporting.report import Cell, Report, Share, Table
from depthid_tools.study.arrays import Floats, Indices
from depthid_tools.study.jobs import Cache
from depthid_tools.study.shot.corpus import Corpus, Labels
from depthid_tools.study.shot.experts import Classifier
from depthid_tools.study.shot.features import Descriptor, Features, Recipe
from depthid_tools.study.shot.neighbours import Metric
from depthid_tools.study.shot.regions import Assignment, Basis, Method, Regions

REGION_COUNTS = {0.05: (6, 9, 12), 0.04: (9, 12, 14), 0.03: (16, 20, 25), 0.02: (36, 42, 49)}  # by size of patch
PATCH_RADIUS = 0.05
NEIGHBOUR_COUNTS = (1, 3, 5, 7)
MORE_NEIGHBOUR_COUNTS = (*NEIGHBOUR_COUNTS, 9, 11)
ARCHITECTURES = ("One KNN", "One KNN, majority vote", "K-means experts", "SOM experts")
EXPERTS, BASIS_EXPERTS = 50, 36

SIFT_SHOT = Recipe("SHOT", "SIFT", 0.06)
SMALL_SHOT = Recipe("SHOT", "SIFT", 0.02)
# The thesis's macro F1: tables 4.1, 4.2, 4.3 and 3.4.
THESIS_RADII = {
    SMALL_SHOT: 0.5765,
    Recipe("SHOT", "SIFT", 0.04): 0.9766,
    Recipe("SHOT", "SIFT", 0.05): 0.9779,
    SIFT_SHOT: 0.9857,
    Recipe("PFH", "voxels", 0.005, 0.03): 0.2011,
    Recipe("PFH", "voxels", 0.01, 0.03): 0.3446,
    Recipe("PFH", "voxels", 0.02, 0.03): 0.8728,
    Recipe("PFH", "voxels", 0.03, 0.03): 0.9920,
    Recipe("ESF", "whole"): 0.8623,
}
THESIS_BASES = {"position": 0.6401, "features": 0.6438, "both": 0.6995}
THESIS_ASSIGNMENTS = {"closest": 0.7858, "unique where possible": 0.7484, "unique partial": 0.5776}
THESIS_SMOOTHED = (1.0, 0.9776, 0.9857, 0.9711, 0.951, 0.928)
THESIS_STANDARDISED = (0.9371, 0.9464, 0.9628, 0.956, 0.9503, 0.9503)


def add_patches(report: Report, corpus: Corpus, cache: Cache, seed: int) -> None:
    labels, frames = corpus.labels, corpus.labels.small()
    descriptors: tuple[Descriptor, ...] = get_args(Descriptor)
    recipes = {
        (name, size): Recipe(name, "patches", size / 2 if name == "occupancy" else PATCH_RADIUS, size)
        for name, size in product(descriptors, sorted(REGION_COUNTS))
    }
    features = corpus.features(list(recipes.values()), frames, cache)
    tasks = [(features[recipe], recipe, labels, frames, seed) for recipe in recipes.values()]
    scores = dict(zip(recipes, cache.spread("Patches and regions", _architectures, tasks), strict=True))
    rows: list[list[Cell]] = [[name, f"{100 * size:g} cm", *map(Share, row)] for (name, size), row in scores.items()]
    sizes = sorted(REGION_COUNTS)
    lines = {
        str(name): Series([100 * size for size in sizes], [scores[name, size][0] for size in sizes])
        for name in descriptors
    }

    shot, pfh = features[recipes["SHOT", 0.03]], features[recipes["PFH", 0.02]]
    treated = {"SHOT 3 cm": shot, "smoothed": shot.smoothed(), "PFH 2 cm": pfh, "as z-scores": pfh.standardised()}
    counts = [REGION_COUNTS[size][1] for size in (0.03, 0.03, 0.02, 0.02)]
    treatments = [(rows, count, labels, frames, seed) for rows, count in zip(treated.values(), counts, strict=True)]
    by_count = dict(zip(treated, cache.spread("Smoothing and z-scores", _by_neighbours, treatments), strict=True))
    by_count |= {"thesis, SHOT smoothed": [*THESIS_SMOOTHED], "thesis, PFH as z-scores": [*THESIS_STANDARDISED]}

    report.results["patches"] = {f"{row[0]} {row[1]}": dict(zip(ARCHITECTURES, row[2:], strict=True)) for row in rows}
    report.results["treatments"] = by_count
    sets = ", ".join(labels.sets[index] for index in np.unique(labels.set[frames]))
    report.add(
        "Patches: leave-one-out",
        f"Macro F1 on {len(frames)} frames of {sets}, averaged over K = 1, 3, 5, 7 and three counts of regions. In the "
        "thesis SHOT led at every size and peaked at 3 cm, and one KNN beat the experts.",
        Table("Descriptor and grid", ["Descriptor", "Patch", *ARCHITECTURES], rows),
        Chart("One KNN (figure 3.10)", "Patch, cm", "Macro F1", lines, good="Higher is better; 100% means no error."),
        Table(
            "Treating the histograms, with K-means experts (table 3.4)",
            ["Features", *(f"K = {count}" for count in MORE_NEIGHBOUR_COUNTS)],
            [[name, *map(Share, row)] for name, row in by_count.items()],
        ),
    )


def add_keypoints(report: Report, corpus: Corpus, cache: Cache, seed: int) -> None:
    labels, frames, people = corpus.labels, corpus.labels.small(), len(corpus.labels.people)
    features = corpus.features(list(THESIS_RADII), frames, cache)
    radii: list[list[Cell]] = []
    for recipe, rows in features.items():
        answers = Classifier(rows, people).vote(rows).sum_rule(frames)
        radii.append([str(recipe), *labels.f1(frames, answers), Share(THESIS_RADII[recipe])])
    daemon = np.concatenate([corpus.daemon(frames[frames != frame], frames[frames == frame]) for frame in frames])
    radii.append(["The daemon", *labels.f1(frames, daemon), None])

    small = features[SMALL_SHOT]
    count = round(len(small.frames) / len(frames))  # the thesis's rule, which leaves about half the frames unique
    experts = Classifier(small, people, regions=Regions.learn(small, count, seed))
    assignments: list[list[Cell]] = [
        [way, *labels.f1(frames, experts.vote(small, assignment=way).sum_rule(frames)), Share(THESIS_ASSIGNMENTS[way])]
        for way in get_args(Assignment)
    ]

    freestyle = labels.named("free")
    hard = frames if freestyle is None else labels.frames(freestyle)
    rows = features[SIFT_SHOT] if freestyle is None else corpus.features([SIFT_SHOT], hard, cache)[SIFT_SHOT]
    bases: list[list[Cell]] = []
    for basis in get_args(Basis):
        votes = Classifier(rows, people, regions=Regions.learn(rows, BASIS_EXPERTS, seed, basis=basis)).vote(rows)
        bases.append([basis, *labels.f1(hard, votes.sum_rule(hard)), Share(THESIS_BASES[basis])])

    tables = {"radii": radii, "bases": bases, "assignments": assignments}
    for key, table in tables.items():
        report.results[key] = {row[0]: {"micro_f1": row[1], "macro_f1": row[2]} for row in table}
    columns = ["Micro F1", "Macro F1", "Thesis, macro F1"]
    report.add(
        "Keypoints: leave-one-out",
        "On the same frames, with K = 3"
        + ("." if freestyle is None else f"; table 4.2 is on {labels.sets[freestyle]}."),
        Table("Descriptor and radius, one KNN (table 4.1)", ["Features", *columns], radii),
        Table(f"What {BASIS_EXPERTS} regions are found from (table 4.2)", ["Clustered on", *columns], bases),
        Table(f"Assignment to {count} regions, SHOT of 2 cm (table 4.3)", ["Assignment", *columns], assignments),
    )


def _architectures(features: Features, recipe: Recipe, labels: Labels, frames: Indices, seed: int) -> Floats:
    """The mean macro F1 of each of `ARCHITECTURES`."""
    people, most = len(labels.people), max(NEIGHBOUR_COUNTS)
    metric: Metric = "Hamming" if recipe.descriptor == "occupancy" else "Euclidean"
    single = Classifier(features, people, metric).vote(features, most)
    rules = [[single.sum_rule], [single.majority]]
    for method in get_args(Method):
        regions = (Regions.learn(features, count, seed, method, "features") for count in REGION_COUNTS[recipe.spacing])
        rules.append([Classifier(features, people, metric, found).vote(features, most).sum_rule for found in regions])
    scores = [[labels.f1(frames, rule(frames, k))[1] for rule in kind for k in NEIGHBOUR_COUNTS] for kind in rules]
    return np.array([np.mean(kind) for kind in scores])


def _by_neighbours(features: Features, count: int, labels: Labels, frames: Indices, seed: int) -> list[float]:
    experts = Classifier(features, len(labels.people), regions=Regions.learn(features, count, seed, basis="features"))
    votes = experts.vote(features, max(MORE_NEIGHBOUR_COUNTS))
    return [labels.f1(frames, votes.sum_rule(frames, k))[1] for k in MORE_NEIGHBOUR_COUNTS]
