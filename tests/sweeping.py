"""What the tests of resuming and of sweeps share."""

import time
from hashlib import sha256
from pathlib import Path

TRAP = Path(__file__).parent / "trap"
MAZE = ("env=maze", "trainer.episodes=20")


def records(results_dir):
    """The bytes of every episodes.csv, by run and seed."""
    files = Path(results_dir).glob("runs/*/seed_*/episodes.csv")
    found = {str(file.relative_to(results_dir)): file.read_bytes() for file in files}
    assert found
    return found


def rewrite(path, text):
    """Change a stored file together with its checksum, as if it had been written so."""
    sums, old = path.with_name("SHA256SUMS"), sha256(path.read_bytes()).hexdigest()
    path.write_text(text)
    sums.write_text(sums.read_text().replace(old, sha256(path.read_bytes()).hexdigest()))


def leftovers(results_dir):
    """Drafts, checkpoints and notes."""
    paths = [*Path(results_dir).rglob(".draft-*"), *Path(results_dir).rglob(".unfinished/*")]
    return [path.name for path in paths if path.name != "lock"]


def starts():
    """The act, seed and process of every start that the trap has seen."""
    log = Path("starts.log")
    lines = log.read_text().splitlines() if log.exists() else []
    return [(act, int(seed), int(pid)) for act, seed, pid in map(str.split, lines)]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
