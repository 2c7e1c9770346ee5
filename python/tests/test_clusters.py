import os
import signal
import sys

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from nearblock import Index, UnusableRowsWarning
from pyspark.sql import SparkSession

OPTIONS = {"keep": ["name", "lanes"], "k": 2, "within": 60, "match": ("street", "name"), "add": "side"}


@pytest.fixture(scope="module")
def parts(rows):
    """With ones that are empty, wholly unusable, and that alone would look swapped."""
    swapped = rows[:5].assign(lon=rows.lat, lat=rows.lon)
    return [rows[:0], rows[:3000], rows[:5].assign(lon=0.0, lat=0.0), swapped, rows[:0], rows[3000:6000]]


def on_one_machine(index, parts, **options):
    with pytest.warns(UnusableRowsWarning):
        return index.join(pd.concat(parts), **options)


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def count_indexing():
    """Makes this process count the indexes that it builds from pickles, and returns the count."""
    from nearblock._core import Core

    if not hasattr(Core, "built"):
        build, Core.built = Core.from_state, []
        Core.from_state = lambda state: Core.built.append(1) or build(state)
    return len(Core.built)


@pytest.fixture(autouse=True, scope="module")
def workers_get_this_module_by_value():
    import cloudpickle
    import pyspark.cloudpickle

    for pickler in (cloudpickle, pyspark.cloudpickle):
        pickler.register_pickle_by_value(sys.modules[__name__])


def test_dask_is_lazy(index, rows):
    def fail(_):
        raise AssertionError("a partition was computed")

    joined = index.join(dd.from_map(fail, [0, 1], meta=rows[:0]), **OPTIONS)
    assert joined.npartitions == 2 and joined.near_name.cat.known
    with pytest.raises(ValueError, match="no column `nam`"):
        index.join(dd.from_pandas(rows), keep="nam")


def test_dask_indexes_once_in_each_process(client, index, parts):
    client.run(count_indexing)
    frame = dd.from_map(lambda part: part, parts * 4)
    for options in [OPTIONS, {"count": True, "within": 50}]:
        joined, expected = index.join(frame, **options), on_one_machine(index, parts * 4, **options)
        pd.testing.assert_frame_equal(joined.compute().astype({"street": "str"}), expected)
        assert sum("nearblock-index" in str(key) for key in joined.optimize().dask) == 1
    assert max(client.run(count_indexing).values()) == 1


def test_dask_outlives_a_worker(client, index, parts, tmp_path):
    def die_once(part, partition_info):
        if partition_info["number"] == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    joined = index.join(dd.from_map(lambda part: part, parts * 3), **OPTIONS)
    result = joined.map_partitions(die_once, meta=joined._meta).compute()
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(
        result.astype({"street": "str"}), on_one_machine(index, parts * 3, **OPTIONS)
    )


@pytest.fixture(scope="module")
def spark():
    session = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()
    yield session
    session.stop()


@pytest.mark.parametrize("options", [OPTIONS, OPTIONS | {"compact": True}, {"count": True, "within": 50}])
def test_spark_gives_one_machines_answers_with_no_shuffle(spark, index, parts, options):
    frame = spark.createDataFrame(pd.concat(parts))
    assert "Exchange" not in index.join(frame, **options)._jdf.queryExecution().executedPlan().toString()
    expected = on_one_machine(index, parts, **options)
    expected = [tuple(None if pd.isna(cell) else cell for cell in row) for row in expected.itertuples(False)]
    for divided in [frame, frame.repartition(9, "street")]:
        assert sorted(map(tuple, index.join(divided, **options).collect()), key=str) == sorted(
            (tuple(cell.item() if hasattr(cell, "item") else cell for cell in row) for row in expected),
            key=str,
        )


def test_spark_indexes_once_in_each_process(spark, streets, rows):
    def counts(batches):
        # Spark uses a process again only if it has read all its rows.
        list(batches)
        yield pd.DataFrame({"built": [count_indexing()]})

    frame = spark.createDataFrame(rows[:400]).repartition(8)
    assert frame.mapInPandas(counts, "built long").agg({"built": "max"}).first()[0] == 0
    joined = Index(streets).join(frame)
    assert joined.count() == joined.count() == 400
    assert frame.mapInPandas(counts, "built long").agg({"built": "max"}).first()[0] == 1
