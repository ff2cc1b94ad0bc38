from memscope.report.loaded import load
from memscope.results.storage import save_dataset
from tests.report.synthetic import contention


def test_readers_share_a_dataset_until_it_is_written_anew(tmp_path):
    save_dataset(contention().assign_attrs(platform="one"), path := tmp_path / "e.nc")
    assert load(path) is load(path)
    save_dataset(contention().assign_attrs(platform="two"), path)
    assert load(path).source.platform == "two"
