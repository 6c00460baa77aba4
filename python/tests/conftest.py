import pytest
import torch

# Threads gain nothing on tensors this small, and they would compete with the oracle's.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test starts with no saved failure and no history."""
    monkeypatch.chdir(tmp_path)
    for name in ("ASSAY_OUT", "ASSAY_DB", "ASSAY_COMMIT", "ASSAY_MACHINE", "ASSAY_KNOWN"):
        monkeypatch.delenv(name, raising=False)
