"""The header-only library, for Conan 2: `conan create .`"""
import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy


class Lockstep(ConanFile):
    name = "lockstep"
    description = "Java's ThreadPoolExecutor algorithm in C++20, as a checked reference"
    license = "Apache-2.0"
    package_type = "header-library"
    settings: Any = ("os", "compiler")  # Conan replaces it with an object.
    exports_sources = ("LICENSE", "src/lockstep/*")

    def set_version(self) -> None:
        project = Path(self.recipe_folder, "CMakeLists.txt").read_text(encoding="utf-8")
        self.version = re.findall(r"project\(lockstep\s+VERSION ([0-9.]+)", project)[0]

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        source, package = Path(self.source_folder), Path(self.package_folder)
        copy(self, "LICENSE", str(source), str(package / "licenses"))
        copy(self, "*.hpp", str(source / "src"), str(package / "include"))

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        if self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["pthread"]
