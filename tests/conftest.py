import pytest
from fix_trial import FixTrial


@pytest.fixture(scope="session")
def fix_trial(tmp_path_factory):
    trial = FixTrial(lambda: tmp_path_factory.mktemp("run"))
    yield trial
    trial.close()
