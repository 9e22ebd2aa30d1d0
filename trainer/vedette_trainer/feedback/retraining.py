"""One retraining, in a process of its own: TensorFlow's memory is given back, and a crash harms nothing."""

import multiprocessing
import signal
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from vedette_contracts import bundle
from vedette_contracts.errors import VedetteError
from vedette_contracts.labels import Outcome
from vedette_contracts.manifest import Entry
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.tuning import UNTUNED, Tuning
from vedette_store.history import History


@dataclass
class Sources:
    base: bytes
    replay_set: Path
    history: Path
    tuning: Tuning = UNTUNED
    flows: list[Path] = field(default_factory=list)
    captures: list[Entry] = field(default_factory=list)


def work(sources: Sources, incumbent: bytes, seed: int, pipe: Connection) -> None:
    """Send lines of progress, and then an Outcome or an error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if the trainer is gone, end without a word
    from vedette_trainer.data import captures
    from vedette_trainer.data.datasets import files
    from vedette_trainer.data.examples import Examples
    from vedette_trainer.feedback import replay_set
    from vedette_trainer.feedback.adapt import Material, adapt

    try:
        base, current = (
            Scorer(bundle.unpack(packed or sources.base, "in use"), sources.tuning) for packed in (b"", incumbent)
        )
        rows = [rows for _, rows in captures.metered(sources.captures, seed, pipe.send)] if sources.captures else []
        labelled = History(sources.history).labelled() + [
            one for entry in sources.captures for one in captures.sequences_of(entry, base)
        ]
        material = Material(
            replay_set.read(sources.replay_set), labelled, Examples.joined(rows), files.load(sources.flows)
        )
        pipe.send(adapt(base, current, material, seed, pipe.send))
    except VedetteError as error:
        pipe.send(VedetteError(str(error)))


class Retraining:
    def __init__(self, sources: Sources, incumbent: bytes, last_label: int) -> None:
        self.incumbent, self.last_label = incumbent, last_label
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe(duplex=False)
        self._process = context.Process(target=work, args=(sources, incumbent, last_label, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def news(self) -> str | Outcome | VedetteError | None:
        try:
            return self._pipe.recv() if self._pipe.poll() else None
        except EOFError:
            self._process.join()
            return VedetteError(f"its process ended with status {self._process.exitcode}")

    def end(self) -> None:
        self._process.kill()
        self._process.join()
