"""Every check of the project. ``nox`` runs them all, and ``nox -l`` lists them.

Tests run against built wheels, in fresh environments that hold only what a package declares.
PyTorch and the other large libraries are installed once, and linked where they are declared.
"""

import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
# uv does not see what a .pth file links, and would install PyTorch again.
nox.options.default_venv_backend = "venv"
nox.options.error_on_external_run = True

ROOT = Path(__file__).resolve().parent
CONSTRAINTS = ROOT / "constraints.txt"
SHARED = ROOT / ".nox" / ".shared"
WHEELS = SHARED / "wheels"

# Each member's folder, its import name, and the shared installs that it declares in full.
# "libraries" is all that the root requires besides PyTorch.
MEMBERS = {
    "trajmodels": ("trajmodels", ["torch"]),
    "trajmu-cli": ("trajmu", ["torch", "libraries"]),
    "trajdata": ("trajdata", []),
    "unlearn": ("unlearn", ["torch"]),
    "trajmetrics": ("trajmetrics", []),
}
EVERYTHING = ["torch", "libraries"]
COVERAGE = {"unlearn": ["--cov=unlearn", "--cov-branch", "--cov-fail-under=95"]}


def pyproject(folder: Path) -> dict:
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))


def group(name: str, folder: Path = ROOT) -> list[str]:
    return pyproject(folder).get("dependency-groups", {}).get(name, [])


def wheel(distribution: str) -> str:
    (path,) = WHEELS.glob(f"{distribution.replace('-', '_')}-*.whl")
    return str(path)


def wheel_with_extras(folder: Path) -> str:
    project = pyproject(folder)["project"]
    extras = ",".join(project.get("optional-dependencies", {}))
    return wheel(project["name"]) + (f"[{extras}]" if extras else "")


def install(session: nox.Session, *arguments: str, link: list[str] | None = None) -> None:
    """Link the shared installs named in ``link``, then have pip install whatever is missing."""
    if link:
        (site_packages,) = Path(session.virtualenv.location).glob("[Ll]ib/**/site-packages")
        (site_packages / "shared.pth").write_text("".join(f"{SHARED / name}\n" for name in link))
    session.install("--no-compile", "--constraint", str(CONSTRAINTS), *arguments)


def install_shared(session: nox.Session, requirements: list[str]) -> None:
    """Install into a folder named after the session, unless an earlier run left the same there."""
    folder = SHARED / session.name
    stamp = folder / "requested.txt"
    request = "\n".join([sys.version, CONSTRAINTS.read_text(), *requirements])
    if not stamp.exists() or stamp.read_text() != request:
        shutil.rmtree(folder, ignore_errors=True)
        install(session, "--target", str(folder), *requirements)
        stamp.write_text(request)


def run_tests(session: nox.Session, *targets: str) -> None:
    # Only the root configures pytest. Skips are listed, so that none passes unnoticed.
    session.run("pytest", "-q", "-rfEs", "-c", "pyproject.toml", *targets, *session.posargs)


@nox.session(default=False)
def wheels(session: nox.Session) -> None:
    """Build the root's wheel and each member's."""
    install(session, *pyproject(ROOT)["build-system"]["requires"])
    shutil.rmtree(WHEELS, ignore_errors=True)
    for folder in [ROOT, *(ROOT / "packages" / name for name in MEMBERS)]:
        with session.chdir(folder):
            session.run("hatchling", "build", "-t", "wheel", "-d", str(WHEELS), silent=True)


@nox.session(default=False)
def torch(session: nox.Session) -> None:
    """Install the pinned PyTorch, once for all sessions."""
    install_shared(session, ["torch"])


@nox.session(default=False)
def libraries(session: nox.Session) -> None:
    """Install the root's other requirements, once for the sessions that need them all."""
    requirements = pyproject(ROOT)["project"]["dependencies"]
    install_shared(session, [line for line in requirements if not line.startswith("torch>")])


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, and check every import against what its package declares."""
    install(session, *group("lint"), *group("test"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    run_tests(session, "tests/test_packaging.py")


@nox.session(requires=["wheels", *EVERYTHING])
def integration(session: nox.Session) -> None:
    """Run the tests that cross packages, on the root's wheel."""
    install(session, wheel_with_extras(ROOT), *group("test"), *group("examples"), link=EVERYTHING)
    run_tests(session, "tests")


def add_member_session(name: str, module: str, shared: list[str]) -> None:
    folder = ROOT / "packages" / name

    def member(session: nox.Session) -> None:
        requirements = pyproject(folder)["project"]["dependencies"]
        siblings = [wheel(line.split("==")[0]) for line in requirements if "+trajmu" in line]
        tools = group("test") + group("test", folder)
        install(session, wheel_with_extras(folder), *siblings, *tools, link=shared)
        run_tests(session, f"packages/{name}/tests", *COVERAGE.get(name, []))
        # Collecting the examples imports every module, which shows that none lacks a library.
        session.run(
            *("pytest", "-q", "-c", "pyproject.toml", "--doctest-modules", "--pyargs", module),
            success_codes=[0, 5],  # 5: the package has no examples.
        )

    member.__doc__ = f"Test {name} and its docstring examples, with only what it declares."
    nox.session(member, name=name, requires=["wheels", *shared])


for name, (module, shared) in MEMBERS.items():
    add_member_session(name, module, shared)


@nox.session(requires=EVERYTHING)
def types(session: nox.Session) -> None:
    """Run strict mypy on the source."""
    extras = pyproject(ROOT)["project"].get("optional-dependencies", {}).values()
    install(
        session, *group("types"), *(line for extra in extras for line in extra), link=EVERYTHING
    )
    session.run("mypy", *session.posargs)


def source(session: nox.Session, kind: str, folder: Path) -> str:
    """What a user gives pip: a wheel, or the git URL of the last commit."""
    if kind == "wheel":
        return wheel(pyproject(folder)["project"]["name"])
    if not (ROOT / ".git").exists():
        session.skip("this is not a git checkout")
    subdirectory = "" if folder == ROOT else f"#subdirectory={folder.relative_to(ROOT).as_posix()}"
    return f"git+{ROOT.as_uri()}{subdirectory}"


from_both_sources = nox.parametrize("kind", ["wheel", "git"], ids=["wheel", "git"])


@nox.session(name="install-root", requires=["wheels", *EVERYTHING])
@from_both_sources
def install_root(session: nox.Session, kind: str) -> None:
    """Install the root as a user would, and run the command outside the checkout."""
    install(session, source(session, kind, ROOT), link=EVERYTHING)
    with tempfile.TemporaryDirectory() as elsewhere, session.chdir(elsewhere):
        session.run("python", "-c", f"import {', '.join(name for name, _ in MEMBERS.values())}")
        session.run("trajmu", "--help", silent=True)
        session.run(
            "trajmu", "data", "generate", "--trips", "50", "--drivers", "5", "--out", "city"
        )
        session.run("trajmu", "inspect", "city/trips.csv")


UNLEARN_ALONE = """
import importlib.util, sys, torch, unlearn

if present := [name for name in sys.argv[1:] if importlib.util.find_spec(name)]:
    sys.exit(f"installing unlearn also gave {present}")
data = torch.utils.data.TensorDataset(torch.randn(8, 2), torch.randn(8, 1))
result = unlearn.get("finetune").run(
    torch.nn.Linear(2, 1),
    forget=torch.utils.data.Subset(data, range(2)),
    retain=torch.utils.data.Subset(data, range(2, 8)),
    adapter=unlearn.LossAdapter(loss=lambda output, batch: (output - batch[1]).square().sum(1)),
    recipe=unlearn.Recipe(epochs=10, batch_size=4, lr=0.1),
)
if not result.changed_share:
    sys.exit("fine-tuning changed no weight")
"""


@nox.session(name="install-unlearn", requires=["wheels", "torch"])
@from_both_sources
def install_unlearn(session: nox.Session, kind: str) -> None:
    """Install unlearn alone as a user would, and run a method outside the checkout."""
    install(session, source(session, kind, ROOT / "packages" / "unlearn"), link=["torch"])
    others = [name for name, _ in MEMBERS.values() if name != "unlearn"]
    with tempfile.TemporaryDirectory() as elsewhere, session.chdir(elsewhere):
        session.run("python", "-c", UNLEARN_ALONE, *others, log=False)
