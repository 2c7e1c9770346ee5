"""The manual's Python examples, each page's in one namespace."""

import re
import shutil
import subprocess
import sys

import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/recipes.md", "docs/clusters.md"])
def test_examples_run(page, root, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.DOTALL)
    assert examples
    shutil.copytree(root / "sample", tmp_path / "sample")
    subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=tmp_path, check=True)
