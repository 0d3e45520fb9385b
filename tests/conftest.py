import gc
import os
import shutil
import sys
import tempfile
from types import SimpleNamespace

import pytest
from hypothesis import settings

import services

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

# Before Prefect is imported: no test may touch the user's own Prefect, or their cloud.
_NOT_OURS = ("PREFECT_", "AWS_", "GOOGLE_", "STORAGE_EMULATOR_", "AZURE_")
for name in [name for name in os.environ if name.startswith(_NOT_OURS)]:
    del os.environ[name]
# Nor may a cloud's library ask a metadata server, or a command line that is signed in.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
os.environ["AZURE_TOKEN_CREDENTIALS"] = "EnvironmentCredential"
if "PYTEST_XDIST_WORKER" in os.environ:  # the cores are busy already, and idle threads would only spin
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
_HOME = tempfile.TemporaryDirectory(prefix="evalsteps-tests-")
os.environ |= {"PREFECT_HOME": _HOME.name, "DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}


def pytest_collection_finish():
    """What the tests have imported is never garbage, and looking through it again and again takes long."""
    gc.freeze()


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shrink(monkeypatch):
    """Call it, and a few hundred rows take the ways that a hundred million do: batches, spills and partitions."""

    def apply(batch=64, sample=None):
        monkeypatch.setattr("evalsteps.sources.dataset.BATCH_ROWS", batch)
        monkeypatch.setattr("evalsteps.sources.text.rows.ROWS_AT_ONCE", batch)
        for name in (
            "table.ids.repeats.HASHES_AT_ONCE",
            "table.ids.label_join.ROWS_AT_ONCE",
            "campaigns.listing.ROWS_AT_ONCE",
        ):
            monkeypatch.setattr(f"evalsteps.{name}", 2 * batch)
        monkeypatch.setattr("evalsteps.sources.text.regular_csv.BLOCK_BYTES", 30 * batch)
        monkeypatch.setattr("evalsteps.sources.text.transcoding.BLOCK_BYTES", 30 * batch)
        monkeypatch.setattr("evalsteps.engine.batch.PART_ROWS", batch // 2 + 1)
        monkeypatch.setattr("evalsteps.engine.summary.CELLS_PER_ROW", 200)
        monkeypatch.setattr("evalsteps.support.spill.MEMORY_BYTES", 0)
        if sample:
            monkeypatch.setattr("evalsteps.table.sample.SAMPLE_ROWS", sample)

    return apply


@pytest.fixture
def command(capsys):
    """The command line, within this process."""
    from evalsteps.cli import run_command

    def run(*arguments):
        capsys.readouterr()
        code = run_command(list(map(str, arguments)))
        said = capsys.readouterr()
        return SimpleNamespace(code=code, out=said.out, err=said.err)

    return run


@pytest.fixture
def receiver():
    with services.http_receiver() as server:
        yield server


@pytest.fixture
def proxy(monkeypatch):
    """One that the environment names. Like a real one, it is no way to this machine's loopback."""
    with services.http_receiver() as server:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://{server.address}")
        yield server


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("evalsteps.alerts.retries.PAUSES", (0, 0))


@pytest.fixture(scope="session")
def object_store():
    with services.s3_server() as variables:
        yield variables


@pytest.fixture
def bucket(object_store, monkeypatch):
    for name, value in object_store.items():
        monkeypatch.setenv(name, value)
    return services.new_bucket()


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    installed = os.path.join(sys.prefix, "emulators", "node_modules", ".bin")
    program = shutil.which("azurite-blob") or shutil.which("azurite-blob", path=installed)
    if not program or not shutil.which("node"):
        pytest.skip("needs Azurite: install Node.js and run .ci/emulators")
    with services.azure_server(program, tmp_path_factory.mktemp("azurite")) as variables:
        yield variables


@pytest.fixture(params=["s3", "gs", "az"])
def any_bucket(request, monkeypatch):
    """In each cloud. Its `variables` lead there."""
    variables = request.getfixturevalue("azurite" if request.param == "az" else "object_store")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    made = services.new_container() if request.param == "az" else services.new_bucket(request.param)
    return SimpleNamespace(**vars(made), scheme=request.param, variables=variables)


@pytest.fixture(scope="session")
def shared_prefect(tmp_path_factory):
    with services.prefect_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture
def prefect(shared_prefect, monkeypatch):
    """A running server, which the processes that a test starts will use."""
    monkeypatch.setenv("PREFECT_API_URL", shared_prefect.url)
    return shared_prefect


@pytest.fixture
def warehouse(request, monkeypatch):
    """Choose its kinds with `warehouses.on`."""
    from warehouses import opened

    with opened(request.param, monkeypatch) as found:
        yield found
