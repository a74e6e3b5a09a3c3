"""What Linux says about the board, in files that any user can read."""

import platform
import re
from pathlib import Path


class Board:
    """`root` is where the file system starts."""

    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root

    def read(self, path: Path | str) -> str:
        """Empty if there is no such file."""
        try:
            return (self.root / path).read_text(errors="replace").strip("\0\n ")
        except OSError:
            return ""

    @property
    def model(self) -> str:
        return self.read("proc/device-tree/model") or f"{platform.system()} on {platform.machine()}"

    @property
    def jetson_linux(self) -> tuple[int, ...] | None:
        """The release, such as (36, 4, 3). None on anything but a Jetson."""
        release = re.search(r"R(\d+).*?REVISION: (\d+)\.(\d+)", self.read("etc/nv_tegra_release"))
        return tuple(map(int, release.groups())) if release else None

    @property
    def power_modes(self) -> dict[int, str]:
        """A Jetson's, by the number that `nvpmodel -m` takes."""
        pattern = r"(?m)^\s*<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)"
        modes = re.findall(pattern, self.read("etc/nvpmodel.conf"))
        return {int(number): name for number, name in modes}

    @property
    def power_mode(self) -> str | None:
        status = re.search(r"pmode:(\d+)", self.read("var/lib/nvpmodel/status"))
        return self.power_modes.get(int(status[1])) if status else None

    @property
    def gpu_clocks_mhz(self) -> tuple[int, int] | None:
        """The range that a Jetson's governor may choose from."""
        for pattern in ("*.gpu", "gpu-gpc-0"):  # Orin, and Thor
            for folder in self.root.glob(f"sys/class/devfreq/{pattern}"):
                lowest, highest = self.read(folder / "min_freq"), self.read(folder / "max_freq")
                if lowest and highest:
                    return int(lowest) // 10**6, int(highest) // 10**6
        return None
