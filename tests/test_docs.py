"""The manual's links lead somewhere, and its main examples run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")
@pytest.mark.parametrize(
    ("page", "result"),
    [
        ("docs/deletion.md", "receipt"),
        ("docs/evaluate.md", "results"),
        ("docs/labels.md", "labelled"),
        ("docs/similarity.md", "rows"),
        ("docs/simplification.md", "simple"),
        ("docs/recovery.md", "recovered"),
        ("packages/trajmodels/README.md", "routes"),
    ],
)
def test_the_first_example_runs(page, result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = re.search(
        r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )
    names = {}
    exec(example[1], names)
    assert result in names
