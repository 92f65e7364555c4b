"""Derives the package metadata that pyproject.toml could state only by repeating itself.

The repository root is the package, so the scripts, exports and key files that a user keeps there are left out.
"""

import tomllib
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

DATA_PATTERNS = ["*.csv", "*.gz", "*.html", "*.json", "*.jsonl", "*.lark", "*.proto", "*.pyi", "*.txt", "static/*"]


class BuildWithoutRootScripts(build_py):
    def find_package_modules(self, package: str, package_dir: str) -> list[tuple[str, str, str]]:
        modules = super().find_package_modules(package, package_dir)
        return [module for module in modules if package != "alphafuse" or module[1] == "__init__"]


groups = tomllib.loads(Path("pyproject.toml").read_text())["dependency-groups"]
subpackages = [f"alphafuse.{name}" for name in find_packages(exclude=["benchmarks*", "tests*"])]

setup(
    cmdclass={"build_py": BuildWithoutRootScripts},
    install_requires=list(resolve_dependency_groups(groups, "default")),
    packages=["alphafuse", *subpackages],
    package_data={"alphafuse": ["py.typed"]} | dict.fromkeys(subpackages, DATA_PATTERNS),
    include_package_data=False,
)
