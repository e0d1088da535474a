from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
SMALL = '"algo.hidden=[8]", "algo.batch_size=8", "env.max_steps=20", "algo.warmup_steps=20", '


@pytest.mark.parametrize("name", ["nguyen2018", "kobayashi2009", "new_method"])
def test_a_notebook_is_stored_without_outputs_and_draws_its_figures(name, tmp_path, monkeypatch):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    if name == "nguyen2018":
        for cell in notebook.cells:
            cell.source = cell.source.replace("common = [", f"common = [{SMALL}")
    if name != "new_method":  # only its parts, which no file holds, are a trial for the workers
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
