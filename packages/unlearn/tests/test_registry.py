"""Which methods there are, and how other packages add theirs."""

import sys

import pytest

import unlearn

SOURCE = """
import dataclasses, unlearn

@dataclasses.dataclass(frozen=True)
class Decay(unlearn.Update):
    factor: float = 0.5

    def apply(self, job):
        job.weights[0].detach().mul_(self.factor)

@dataclasses.dataclass(frozen=True)
class Needy(Decay):
    _: dataclasses.KW_ONLY
    share: "unlearn.settings.Share"

@dataclasses.dataclass(frozen=True)
class Vague(Decay):
    hint: "Unimported" = None

number = 1
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution with these entry points on the path."""
    (tmp_path / "other_methods.py").write_text(SOURCE)

    def add(distribution, *lines):
        folder = tmp_path / f"{distribution}-1.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {distribution}\nVersion: 1\n")
        (folder / "entry_points.txt").write_text("\n".join(["[unlearn.methods]", *lines]))
        monkeypatch.syspath_prepend(tmp_path)

    yield add
    sys.modules.pop("other_methods", None)


def test_the_further_methods_are_not_default_ones():
    further = [name for name in unlearn.METHODS if name not in unlearn.DEFAULT_METHODS]
    assert further == ["neggradplus", "rewind", "randlabel", "salun", "unsir", "dlfd"]
    assert unlearn.get("NegGrad+") == unlearn.NegGradPlus()


def test_the_papers_spellings():
    spellings = ["FineTune", "NegGrad", "BadT", "GDR-GMA", "GDRGMA", "Top-K", "SFRon", "sfr_on"]
    labels = ["FineTune", "NegGrad", "BadT", "GDR-GMA", "GDR-GMA", "TopK", "SFR-on", "SFR-on"]
    assert [unlearn.get(spelling).label for spelling in spellings] == labels


def test_an_installed_method_is_listed_without_importing_it_and_got_by_name(install):
    install("first", "Decay = other_methods:Decay", "ssd = other_methods:Decay")
    assert unlearn.method_names() == [*unlearn.METHODS, "decay"]
    assert unlearn.get("ssd") == unlearn.SSD()
    with pytest.raises(unlearn.SetupError, match="did you mean 'decay'"):
        unlearn.get("decey")
    assert "other_methods" not in sys.modules
    assert repr(unlearn.get("decay", "study", factor=0.1)) == "Decay(factor=0.1)"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("absent:Decay", "absent:Decay fails to load: ModuleNotFoundError"),
        ("other_methods:number", "not a subclass of unlearn.Method"),
        ("other_methods:Decay", "installed as 'fade', but its label is 'Decay'"),
    ],
)
def test_a_broken_entry_point(target, message, install):
    install("first", f"fade = {target}")
    with pytest.raises(unlearn.SetupError, match=message):
        unlearn.get("fade")


def test_two_packages_that_claim_one_name(install):
    install("first", "decay = other_methods:Decay")
    install("second", "decay = more_methods:Decay")
    with pytest.raises(unlearn.SetupError, match="more_methods:Decay and other_methods:Decay"):
        unlearn.get("decay")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "missing.*'share'"), ({"share": 2}, "at most 1: 2"), ({"share": True}, "1: True")],
)
def test_a_setting_without_a_default_and_with_a_postponed_type(settings, message, install):
    install("first", "needy = other_methods:Needy", "vague = other_methods:Vague")
    assert unlearn.get("vague").hint is None
    with pytest.raises(unlearn.SetupError, match=message):
        unlearn.get("needy", **settings)
