import nbformat
import pytest

from tests.notebooks import NOTEBOOKS, run

SMALL = {"GAMES": 40, "STEPS": 8000, "SEEDS": [1, 2], "TARGET": 0.05}
each = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def check_output(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs)
    return outputs


@each
def test_a_notebook_is_stored_with_its_pictures_and_no_warnings(path):
    assert not [output for output in check_output(nbformat.read(path, as_version=4)) if output.get("name") == "stderr"]


@each
@pytest.mark.slow
def test_a_notebook_runs_at_a_small_size(path):
    check_output(run(path, SMALL))
