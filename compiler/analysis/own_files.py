"""Two rule sets that name one relative path each mean the file that lies with them."""

from collections.abc import Iterator
from pathlib import Path

from p4pf.compiler.inputs import Inputs


class OwnFiles(Inputs):
    """Looks for a relative path in the rule set's folder, and only then in the working directory."""

    def __init__(self, ruleset: str, root: Path | None) -> None:
        super().__init__(root)
        self._home, self._top = Path(ruleset).parent, root or Path("/")
        self._named: set[Path] = set()

    def read(self, path: str, *, rooted: bool = True, pipe: bool = False) -> str:
        own = self._home / path
        if rooted and not path.startswith("/") and own.exists():
            path, rooted = str(own), False
        text = super().read(path, rooted=rooted, pipe=pipe)
        self._named.add((self._top / path[1:] if rooted and path.startswith("/") else Path(path)).resolve())
        return text

    def shared_with(self, other: "OwnFiles") -> Iterator[str]:
        """Rule sets in two folders are likely two versions, and each may have had its own of such a file."""
        if self._home.resolve() != other._home.resolve():
            for path in sorted(filter(Path.is_file, self._named & other._named)):
                yield f"both read {path}, so a change to that file is not compared"
