"""Every Python example in the manual runs, and every link in it leads somewhere."""

import re
from pathlib import Path

import pytest

from .support import ROOT, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTIONAL = ("torch", "jax", "onnx")


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, monkeypatch):
    """A page's blocks make one test file, so that the tests shown in it run too."""
    source = "\n\n".join(blocks(page))
    for library in OPTIONAL:
        if re.search(rf"^(import|from) {library}\b", source, re.M):
            pytest.importorskip(library)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "docs/examples"))
    Path("test_page.py").write_text(source)
    done = python("-m", "pytest", "--oracle-effort=quick")
    expected = pytest.ExitCode.OK if "def test_" in source else pytest.ExitCode.NO_TESTS_COLLECTED
    assert done.returncode == expected, done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", Path(target).read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
