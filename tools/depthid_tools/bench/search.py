"""The exact int8 search beside FAISS's flat float indexes, one for each region."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from depthid.identity.index import CodeIndex
from depthid.identity.people import CODE_LENGTH, MAX_VIEWS, REGIONS
from depthid.kernels.arrays import I8x2
from depthid_tools.bench.fixtures import MANY_PEOPLE, BenchFixtures
from depthid_tools.bench.timing import median_ms
from depthid_tools.reporting.report import Cell, Table

QUERIES = 5
NEIGHBOURS = 10  # compared in each region; FAISS is timed on just one


def search_times(fixtures: BenchFixtures) -> Table:
    rng = np.random.default_rng(0)
    codes = rng.integers(-127, 128, (MANY_PEOPLE * MAX_VIEWS + QUERIES, REGIONS, CODE_LENGTH), np.int8)
    code_index = CodeIndex(codes[QUERIES:], np.arange(MANY_PEOPLE + 1, dtype=np.int32) * MAX_VIEWS)
    queries = list(codes[:QUERIES])
    ms = median_ms(lambda: [code_index.nearest(query) for query in queries], fixtures.repeats) / QUERIES
    rows: list[Sequence[Cell]] = [("depthid, int8: everyone's nearest view", ms)]
    if find_spec("faiss"):
        peer, same, compared = _faiss(code_index, queries, fixtures.repeats)
        rows += [("FAISS, float: the one nearest view", peer), ("Times FAISS", peer / ms)]
        rows.append(("Same neighbours, at the same distances", f"{same:,} of {compared:,}"))
    return Table(f"Exact search, {MANY_PEOPLE:,} people of {MAX_VIEWS} views", ["Search", "ms"], rows)


def _faiss(code_index: CodeIndex, queries: Sequence[I8x2], repeats: int) -> tuple[float, int, int]:
    import faiss

    faiss.omp_set_num_threads(1)
    indexes = [faiss.IndexFlatL2(CODE_LENGTH) for _ in range(REGIONS)]
    for region, index in enumerate(indexes):
        index.add(code_index.codes[:, region].astype(np.float32))
    floats = [query.astype(np.float32)[:, None] for query in queries]

    def search(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return [index.search(code, count) for query in floats for index, code in zip(indexes, query, strict=True)]

    agreed = []
    ours = (distances for query in queries for distances in code_index.nearest(query).T - 1)  # the index adds 1
    for own, (distances, views) in zip(ours, search(NEIGHBOURS), strict=True):
        people, first = np.unique(views[0] // MAX_VIEWS, return_index=True)
        theirs = distances[0, first]
        agreed += ((own[people] == theirs) & (theirs <= np.sort(own)[len(people) - 1])).tolist()
    return median_ms(lambda: search(1), repeats) / len(queries), sum(agreed), len(agreed)
