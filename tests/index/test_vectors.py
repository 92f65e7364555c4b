from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest

from alphafuse.index.vectors.cosine import compute_dot_products
from alphafuse.index.vectors.segment_vectors import MAX_EXACT_SEARCH_VECTORS, SegmentVectors

VECTOR_COUNT = 24_000


def normalize_rows(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def make_gaussian_vectors(count, dimensions, seed=0):
    return normalize_rows(np.random.default_rng(seed).standard_normal((count, dimensions), np.float32))


def make_clustered_vectors(count, dimensions, clusters, spread, seed=1):
    centres = make_gaussian_vectors(clusters, dimensions, seed)
    return normalize_rows(centres[np.arange(count) % clusters] + spread * make_gaussian_vectors(count, dimensions))


def search_one_query(vectors, query, k, accept_docs, **options):
    [neighbours] = vectors.search_nearest(query[None], k, accept_docs, **options)
    return neighbours


def find_exact_nearest(vectors, query, k, allowed):
    docs = np.flatnonzero(vectors.has_vector if allowed is None else vectors.has_vector & allowed)
    cosines = compute_dot_products(vectors.matrix, docs, query)
    return docs[cosines >= np.sort(cosines)[-k:][0]] if len(docs) else docs


def measure_recall(vectors, queries, k, allowed, **options):
    found_docs = [search_one_query(vectors, query, k, allowed, **options)[0] for query in queries]
    expected_docs = [find_exact_nearest(vectors, query, k, allowed) for query in queries]
    return np.mean([np.isin(*pair).mean() for pair in zip(expected_docs, found_docs, strict=True)])


@pytest.fixture(scope="module")
def large_index():
    matrix = make_gaussian_vectors(VECTOR_COUNT, 32)
    matrix[::7] = 0
    return SegmentVectors.from_matrix(matrix)


@pytest.fixture(scope="module")
def clustered_index():
    return SegmentVectors.from_matrix(make_clustered_vectors(40_000, 48, clusters=200, spread=0.5))


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_gaussian_vectors(VECTOR_COUNT, 1),
        lambda: make_gaussian_vectors(4 * VECTOR_COUNT, 2),
        lambda: make_gaussian_vectors(VECTOR_COUNT, 3),
        lambda: make_gaussian_vectors(VECTOR_COUNT, 77),
        lambda: make_gaussian_vectors(12_000, 1024),
        lambda: make_clustered_vectors(VECTOR_COUNT, 96, clusters=5, spread=0.01),
        lambda: make_clustered_vectors(VECTOR_COUNT, 96, clusters=400, spread=0.3),
        lambda: make_clustered_vectors(VECTOR_COUNT, 96, clusters=1, spread=0.2),
        lambda: make_clustered_vectors(VECTOR_COUNT, 8, clusters=1, spread=0),
        lambda: normalize_rows(make_gaussian_vectors(VECTOR_COUNT, 200) / np.arange(1, 201)),
        lambda: np.vstack(
            [
                make_gaussian_vectors(200, 200),
                normalize_rows(make_gaussian_vectors(VECTOR_COUNT, 200, seed=1) / np.arange(1, 201)),
            ]
        ),
    ],
    ids=[
        "1",
        "2",
        "3",
        "77",
        "1024",
        "tight clusters",
        "many clusters",
        "narrow cone",
        "all equal",
        "steep",
        "outliers",
    ],
)
def test_recall_holds_for_any_vectors_and_filter(make):
    matrix = make()
    vectors = SegmentVectors.from_matrix(matrix)
    queries = np.concatenate([make_gaussian_vectors(6, matrix.shape[1], seed=2), matrix[:6]])
    random_values = np.random.default_rng(3).random(len(matrix))
    for k, allowed in [(100, None), (10, None), (1000, None), (100, random_values < 0.5), (100, random_values < 0.01)]:
        assert measure_recall(vectors, queries, k, allowed) >= 0.95
        assert measure_recall(vectors, queries, k, allowed, effort=4) >= 0.99
    assert measure_recall(vectors, queries, 100, random_values < 0.9, exact=True) == 1


def test_a_filter_far_from_the_query_keeps_its_recall(clustered_index):
    queries = clustered_index.matrix[:20]
    for query in queries[:3]:
        is_distant = clustered_index.matrix @ query < -0.05
        assert measure_recall(clustered_index, query[None], 100, is_distant) >= 0.95
    assert measure_recall(clustered_index, queries, 100, np.arange(len(clustered_index.matrix)) % 200 >= 150) >= 0.95


def test_a_search_near_a_cluster_scans_few_lists(clustered_index):
    statistics = faiss.cvar.indexIVF_stats
    statistics.reset()
    assert measure_recall(clustered_index, clustered_index.matrix[:20], 100, None) >= 0.99
    assert 0 < statistics.nlist / 20 < len(clustered_index.to_arrays()["means"]) / 4


def test_min_cosines_omits_only_documents_below_it(clustered_index):
    query = clustered_index.matrix[0]
    docs, cosines = search_one_query(clustered_index, query, 100, None, exact=True)
    min_cosine = float(np.sort(cosines)[-30])
    found_docs, _ = search_one_query(clustered_index, query, 100, None, min_cosines=[min_cosine])
    assert found_docs.tolist() == docs[cosines >= min_cosine].tolist()
    assert len(search_one_query(clustered_index, query, 100, None, min_cosines=[2.0])[0]) == 0


def test_merges_reuse_the_quantizer_until_a_third_of_the_vectors_are_new(clustered_index):
    vectors, retrained = clustered_index, []
    for seed in range(3):
        # The new vectors form clusters that the quantizer has not seen.
        new_vectors = SegmentVectors.from_matrix(make_clustered_vectors(6000, 48, 30, spread=0.5, seed=10 + seed))
        kept_docs = np.flatnonzero(np.arange(len(vectors.matrix)) % 7 > 0).astype(np.int32)
        parts = [(None, np.arange(5)), (vectors, kept_docs), (new_vectors, np.arange(6000))]
        merged = SegmentVectors.merge_segments(parts)
        assert np.array_equal(merged.matrix[5:], np.vstack([vectors.matrix[kept_docs], new_vectors.matrix]))
        assert np.array_equal(np.sort(merged.to_arrays()["docs"]), np.flatnonzero(merged.has_vector))
        for queries in (merged.matrix[100:110], merged.matrix[-10:]):
            assert measure_recall(merged, queries, 100, None) >= 0.97
        retrained.append(not np.array_equal(merged.to_arrays()["means"], vectors.to_arrays()["means"]))
        vectors = SegmentVectors.from_arrays(merged.to_arrays())
    assert retrained == [False, False, True]


def test_a_merge_without_new_vectors_keeps_the_recall(clustered_index):
    merged = SegmentVectors.merge_segments([(clustered_index, np.arange(1, len(clustered_index.matrix), 3))])
    assert measure_recall(merged, merged.matrix[:20], 100, None) >= 0.97


def test_small_segments_are_exact():
    vectors = SegmentVectors.from_matrix(make_gaussian_vectors(MAX_EXACT_SEARCH_VECTORS, 24))
    for query in make_gaussian_vectors(10, 24, seed=1):
        assert list(search_one_query(vectors, query, 100, None)[0]) == list(
            find_exact_nearest(vectors, query, 100, None)
        )


@pytest.mark.parametrize("duplicate_count", [150, 5000])
def test_all_ties_with_the_kth_hit_are_returned(duplicate_count):
    matrix = make_gaussian_vectors(VECTOR_COUNT, 32)
    duplicate_rows = np.random.default_rng(1).choice(VECTOR_COUNT, duplicate_count, replace=False)
    matrix[duplicate_rows] = matrix[duplicate_rows[0]]
    docs, cosines = search_one_query(SegmentVectors.from_matrix(matrix), matrix[duplicate_rows[0]], 10, None)
    assert sorted(docs) == sorted(duplicate_rows)
    assert len(set(cosines)) == 1


def test_a_filter_that_keeps_five_distant_vectors_gives_those_five(large_index):
    query = large_index.matrix[1]
    furthest = np.argsort(large_index.matrix @ query)[:5]
    assert sorted(search_one_query(large_index, query, 100, np.isin(np.arange(VECTOR_COUNT), furthest))[0]) == sorted(
        furthest
    )
    assert len(search_one_query(large_index, query, 100, np.zeros(VECTOR_COUNT, np.bool_))[0]) == 0


@pytest.mark.parametrize("k", [1, 100, 10_000, 2 * VECTOR_COUNT])
def test_hits_are_allowed_and_have_vectors_and_true_cosines(large_index, k):
    query, allowed = large_index.matrix[1], np.arange(VECTOR_COUNT) % 3 > 0
    docs, cosines = search_one_query(large_index, query, k, allowed)
    assert len(set(docs)) == min(k, np.count_nonzero(allowed & large_index.has_vector))
    assert docs.dtype == np.int32 and docs.min() >= 0 and (np.diff(docs) > 0).all()
    assert (allowed & large_index.has_vector)[docs].all()
    assert np.array_equal(cosines, compute_dot_products(large_index.matrix, docs, query))


@pytest.mark.parametrize("dimensions", [3, 77, 384])
def test_a_cosine_does_not_depend_on_its_batch_or_row(dimensions):
    matrix, query = make_gaussian_vectors(50, dimensions), make_gaussian_vectors(1, dimensions, seed=1)[0]
    batch_cosines = compute_dot_products(SegmentVectors.from_matrix(matrix).matrix, np.arange(50), query)
    single_cosines = [
        compute_dot_products(SegmentVectors.from_matrix(row[None].copy()).matrix, np.array([0]), query)[0]
        for row in matrix
    ]
    assert batch_cosines.tolist() == single_cosines
    assert batch_cosines == pytest.approx(matrix.astype(np.float64) @ query, abs=1e-6)


def test_query_with_wrong_dimensions_is_rejected(large_index):
    with pytest.raises(ValueError, match="32 dimensions"):
        search_one_query(large_index, make_gaussian_vectors(1, 33)[0], 10, None)


def test_total_counts_live_vectors(large_index):
    for live in (None, np.arange(VECTOR_COUNT) % 5 > 0):
        rows = large_index.matrix[large_index.has_vector if live is None else large_index.has_vector & live]
        total, count = large_index.sum_live_vectors(live)
        assert count == len(rows)
        assert total == pytest.approx(rows.sum(axis=0, dtype=np.float64))


@pytest.mark.parametrize("rows", [0, 3])
def test_a_segment_with_no_vectors(rows):
    vectors = SegmentVectors.from_matrix(np.zeros((rows, 4), np.float32))
    assert len(search_one_query(vectors, make_gaussian_vectors(1, 4)[0], 10, None)[0]) == 0
    assert vectors.sum_live_vectors(None)[1] == 0


def test_memory_mapped_index_gives_same_results_from_many_threads(large_index, tmp_path):
    for name, array in large_index.to_arrays().items():
        np.save(tmp_path / name, array)
    mapped = {path.stem: np.load(path, mmap_mode="r") for path in tmp_path.iterdir()}
    reopened = SegmentVectors.from_arrays(mapped)
    assert np.shares_memory(reopened.matrix, mapped["matrix"])
    queries = make_gaussian_vectors(40, 32, seed=1)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda query: search_one_query(reopened, query, 100, None)[0].tolist(), queries))
    assert results == [search_one_query(large_index, query, 100, None)[0].tolist() for query in queries]


@pytest.mark.parametrize(
    "build_matrix",
    [
        lambda: make_gaussian_vectors(500, 24),
        lambda: make_gaussian_vectors(VECTOR_COUNT, 2),
        lambda: make_gaussian_vectors(VECTOR_COUNT, 77),
        lambda: make_clustered_vectors(VECTOR_COUNT, 96, clusters=40, spread=0.3),
        lambda: np.vstack(
            [make_gaussian_vectors(VECTOR_COUNT, 32), make_clustered_vectors(6000, 32, clusters=3, spread=0)]
        ),
    ],
    ids=["exact", "2", "77", "clusters", "duplicates"],
)
def test_a_result_does_not_depend_on_its_batch(build_matrix):
    matrix, rng = build_matrix(), np.random.default_rng(4)
    vectors = SegmentVectors.from_matrix(matrix)
    queries = np.concatenate([make_gaussian_vectors(20, matrix.shape[1], seed=2), matrix[:10], matrix[-10:]])
    for k, selectivity in [(10, None), (100, None), (300, 0.9), (100, 0.5), (100, 0.01)]:
        accept_docs = None if selectivity is None else rng.random(len(matrix)) < selectivity
        expected = [search_one_query(vectors, query, k, accept_docs) for query in queries]
        for batch_size in (0, 2, 3, 7, 40):
            rows = rng.choice(len(queries), batch_size)
            results = vectors.search_nearest(queries[rows], k, accept_docs)
            for row, (docs, cosines) in zip(rows, results, strict=True):
                assert np.array_equal(docs, expected[row][0]) and np.array_equal(cosines, expected[row][1])


def test_the_index_type_is_recorded(large_index):
    for vectors, index_type in [
        (large_index, b"ivf_pq_fast_scan"),
        (SegmentVectors.from_matrix(make_gaussian_vectors(50, 32)), b"exact"),
    ]:
        assert SegmentVectors.from_arrays(vectors.to_arrays()).to_arrays()["index_type"].tobytes() == index_type


def test_building_is_deterministic(large_index):
    rebuilt_arrays = SegmentVectors.from_matrix(large_index.matrix.copy()).to_arrays()
    assert all(np.array_equal(array, rebuilt_arrays[name]) for name, array in large_index.to_arrays().items())
