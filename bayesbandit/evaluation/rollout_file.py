"""A rollout's file: a NumPy archive of a JSON header, the log's rows and the new agent's own file."""

import json
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from bayesbandit.bandit.agent import Agent
from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DataError
from bayesbandit.core.files import replacing

FORMAT, VERSION = "bayesbandit rollout", 1
_KEYS = {"stages", "stage", "seed", "arms", "names", "levels", "named"}


def write(path: str | os.PathLike[str], header: dict[str, Any], rows: Floats, agent: Agent) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}).encode()
    with tempfile.TemporaryDirectory() as scratch:
        agent.save(saved := Path(scratch, "agent"))
        with replacing(path) as file:
            np.savez(
                file, header=np.frombuffer(text, np.uint8), rows=rows, agent=np.fromfile(saved, np.uint8)
            )


def read(path: str | os.PathLike[str], model: Any) -> tuple[dict[str, Any], Floats, Agent]:
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(archive["header"].tobytes())
            newer = header["format"] == FORMAT and header["version"] > VERSION
            if not newer:
                rows, agent = archive["rows"], archive["agent"]
                if header["format"] != FORMAT or not header.keys() >= _KEYS or rows.ndim != 2:
                    raise ValueError
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or 'it is damaged'}.") from None
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError, EOFError):
        raise DataError(f"{path} is not a saved rollout, or is damaged.") from None
    if newer:
        raise DataError(
            f"{path} is in format version {header['version']}, and this bayesbandit reads up to {VERSION}. Upgrade it."
        )
    with tempfile.TemporaryDirectory() as scratch:
        agent.tofile(saved := Path(scratch, "agent"))
        return header, rows, Agent.load(saved, model=model)
