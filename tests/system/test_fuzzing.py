"""A seeded round of every fuzzer, and each fault that they have found."""

import subprocess
import sys
from dataclasses import replace

import pyarrow as pa
import pytest
from support import DEMO, ROOT, vedette
from verdicts import STREAM, incidents, pipeline, run, suspects, verdict

from vedette_contracts import bundle, manifest, settings, wire
from vedette_contracts.classes import BOT, BRUTE_FORCE
from vedette_contracts.errors import VedetteError
from vedette_processor.scoring.members import Int8Model
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.scoring.thresholds import fired
from vedette_processor.scoring.voters import PREFILTER_TILE
from vedette_processor.worker.messages import decode_suspects, encode_suspects


@pytest.mark.slow
def test_no_input_crashes_anything_or_takes_a_kernel_out_of_its_arrays():
    """Numba checks no bounds unless told to, and must be told before it starts."""
    command = [sys.executable, "-m", "fuzzing", "--rounds", "200", "--seconds", "900"]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert (done.returncode, done.stdout.count(": 200 rounds")) == (0, 9), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f'tls_ca = "{"x" * 5000}"', "name too long|does not point to a file"),
        ('policy = "a\\u0000"', "policy holds a NUL"),
        ("stall_seconds = inf", "finite"),
        ("spool_megabytes = 1e308", "less than or equal"),
    ],
    ids=["long path", "NUL", "infinity", "overflow"],
)
def test_settings(line, cause, tmp_path):
    (tmp_path / "settings").write_text(line)
    with pytest.raises(VedetteError, match=cause):
        settings.load(tmp_path / "settings")


def test_a_nul_in_a_manifests_file_name(tmp_path):
    (tmp_path / "manifest").write_text("file,label\na\0,Benign\n")
    with pytest.raises(VedetteError, match="line 2: it names no file"):
        manifest.read(tmp_path / "manifest")


def test_a_sensors_clock_that_runs_backwards_does_not_stop_the_tracker():
    rows = suspects(run(BRUTE_FORCE, start=10**8) + run(BRUTE_FORCE))
    assert [alert.attack for alert in pipeline().step(rows, STREAM)] == [BRUTE_FORCE]


def test_rows_that_end_before_they_start_give_no_such_incident():
    rows = suspects(run(BRUTE_FORCE))
    rows.batch.rows["end"] = 0
    (alert,) = pipeline().step(rows, STREAM)
    assert alert.start <= alert.end


def test_a_prefilter_that_cannot_run_is_found_when_the_bundle_is_loaded(scorer, monkeypatch):
    def run_unless_the_prefilter(model, rows):
        if model._tile == PREFILTER_TILE:
            raise RuntimeError("Input tensor 4 lacks data")
        return sound(model, rows)

    sound = Int8Model.run
    monkeypatch.setattr(Int8Model, "run", run_unless_the_prefilter)
    with pytest.raises(VedetteError, match="a model does not run"):
        Scorer(scorer.bundle)


def test_a_sliver_of_a_check_in_is_no_interval():
    rows = [verdict(40 * number, BOT, request_gaps=1e-40 * number, request_size=9) for number in range(9)]
    assert incidents(rows)[0].picture.kind == "requests"


def test_a_vote_above_one_never_reaches_an_alert():
    rows = suspects(run(BRUTE_FORCE))
    rows = replace(rows, verdicts=rows.verdicts._replace(votes=1.02 * rows.verdicts.votes))
    message = encode_suspects(wire.Envelope("site", "sensor", "run", 1, rows.batch.clock), rows)
    with pytest.raises(wire.UnreadableError, match="above 1"):
        decode_suspects(message.value, dict(message.headers))


def test_a_stream_that_does_not_begin_with_a_schema():
    message = wire.encode(suspects(run(BOT)).batch, {"clock": 0})
    plain = bytearray(wire.ZSTD.decompress(message.value, int(dict(message.headers)["size"])))
    metadata = pa.py_buffer(bytes(plain[8:]))
    plain[8 + wire.flat_field(metadata, int.from_bytes(plain[8:12], "little"), 1)] = 0  # its kind: none
    with pytest.raises(wire.UnreadableError, match="of type schema"):
        wire.decode(wire.ZSTD.compress(plain), dict(message.headers))


def test_a_temperature_that_would_make_every_confidence_nan(scorer):
    about = scorer.bundle.description
    frozen = about.model_copy(update={"consensus": about.consensus.model_copy(update={"temperature": 1e-320})})
    with pytest.raises(VedetteError, match="temperature"):
        bundle.unpack(bundle.pack(frozen, scorer.bundle.models), "frozen")


def test_a_model_whose_error_is_not_text_prints_nothing_among_the_alerts(scorer, tmp_path):
    models = scorer.bundle.models | {"mlp": scorer.bundle.models["mlp"].replace(b"MatMul", b"Mat\xfful")}
    (tmp_path / "bundle").write_bytes(bundle.pack(scorer.bundle.description, models))
    done = vedette("detect", DEMO, "--format", "ecs", "--bundle", tmp_path / "bundle")
    assert (done.returncode, done.stdout, "a model does not run" in done.stderr) == (1, "", True)


@pytest.mark.filterwarnings("error")
def test_a_limit_too_large_for_a_feature_never_fires():
    assert fired(suspects(run(BRUTE_FORCE, pair_long_ports=1e9)).batch.features, {"many_ports": 1e308}) == {}
