"""requirements.txt pins exactly what the service needs, for the Python that is deployed."""

import re
import tomllib
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.staging import ROOT
from tools.pin_requirements import PYTHON, main, service_dependencies

AZURE = {
    "python_version": PYTHON,
    "python_full_version": f"{PYTHON}.0",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "os_name": "posix",
    "platform_machine": "x86_64",
}


def pins():
    """The version of each package. A range, a URL or an option such as an index is a failure."""
    found = {}
    for line in (ROOT / "requirements.txt").read_text().splitlines():
        assert "://" not in line
        if not line.startswith("#"):
            pin = re.fullmatch(r"([a-z0-9-]+)==(\d[\w.]*)", line)
            assert pin, f"{line} is not a pin: run `python3 dev.py pin`."
            found[pin[1]] = pin[2]
    return found


def test_the_pins_are_within_the_ranges_that_the_wheel_keeps():
    pinned, needed = pins(), service_dependencies()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set() < set(needed) < set(project["dependencies"])
    assert not any("==" in each for each in project["dependencies"])
    for each in map(Requirement, needed):
        assert pinned[canonicalize_name(each.name)] in each.specifier, each


def test_every_package_that_the_service_needs_is_pinned_and_no_other(deployed_app):
    folder = deployed_app.run("import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    installed = {canonicalize_name(each.name): each for each in distributions(path=[folder])}

    def with_its_needs(requirement):
        name = canonicalize_name(requirement.name)
        assert installed[name].version in requirement.specifier
        found = {name: installed[name].version}
        markers = [AZURE | {"extra": extra} for extra in ("", *requirement.extras)]
        for each in map(Requirement, installed[name].requires or []):
            if not each.marker or any(map(each.marker.evaluate, markers)):
                found |= with_its_needs(each)
        return found

    needed = {}
    for each in service_dependencies():
        needed |= with_its_needs(Requirement(each))
    assert pins() == needed


@pytest.mark.parametrize("argument", ["--help", "--kep"])
def test_an_unknown_argument_moves_no_pin(argument, monkeypatch):
    monkeypatch.setattr("sys.argv", ["pin", argument])
    monkeypatch.setattr("subprocess.run", lambda *_, **__: pytest.fail("uv was run"))
    with pytest.raises(SystemExit, match="With --keep"):
        main()
