"""Flow files as they are downloaded, and as people save them again."""

import gzip
import zipfile

import numpy as np
import pytest

from vedette_contracts.errors import VedetteError
from vedette_contracts.features import COLUMN, PORTABLE
from vedette_processor.detectors import CLASSES
from vedette_trainer.data.datasets import files
from vedette_trainer.data.datasets.columns import CIC2017, CIC2018, CORRECTED, KDD_COLUMNS, NSL_KDD
from vedette_trainer.data.datasets.conversion import as_examples, portable

HEADER = (
    b" Destination Port, Flow Duration, Total Fwd Packets, Total Backward Packets,Total Length of Fwd Packets,"
    b" Total Length of Bwd Packets, Fwd Packet Length Max,Bwd Packet Length Max,Flow Bytes/s, PSH Flag Count,"
    b"Init_Win_bytes_forward, Label\n"
)
ROWS = (
    b"80,2500,3,2,300,900,300,900,480000.5,1,8192,Web Attack \x96 XSS\n"
    b"22,0,1,1,2,6,2,6,Infinity,1,1024,PortScan\n"
    b"53,100,1,1,40,80,40,80,1200000,0,-1,BENIGN\n"
    b"80,900,2,0,12,0,6,0,13333,0,229,DDoS\n"
)
CLEAN = HEADER + ROWS


@pytest.fixture
def load(tmp_path):
    def load(data, name="flows.csv"):
        (tmp_path / name).write_bytes(data)
        (table,) = files.load([tmp_path / name]).values()
        return table

    return load


def same(one, other):
    return (
        one.columns == other.columns
        and np.array_equal(one.values, other.values)
        and np.array_equal(one.kinds, other.kinds)
    )


def test_labels_map_to_classes_and_a_rate_over_no_time_is_zero(load):
    table = load(CLEAN)
    assert [CLASSES[label] for label in table.labels] == ["Web Attack", "Port Scan", "Benign", "DDoS"]
    assert (table.release, table["Flow Bytes/s"].tolist()) == (CIC2017, [480000.5, 0, 1200000, 13333])


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\x96", "–".encode()).upper(),  # noqa: RUF001
        CLEAN.replace(b",", b";").replace(b".", b","),
        CLEAN.replace(b",", b"\t"),
        CLEAN.replace(b",", b" , "),
        b"Exported on Friday\n\n" + CLEAN,
        HEADER + b"\n" + b"," * 11 + b"\n" + HEADER + ROWS + b" \n",
    ],
    ids=["BOM", "case", "semicolons", "tabs", "spaces", "title", "empty rows and headers"],
)
def test_it_reads_the_same_however_it_was_saved(data, load):
    assert same(load(data), load(CLEAN))


def test_archives_and_folders(load, tmp_path):
    (folder := tmp_path / "download").mkdir()
    (folder / "a.csv.gz").write_bytes(gzip.compress(CLEAN))
    (folder / "README.txt").write_text("not data")
    with zipfile.ZipFile(folder / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("MachineLearningCVE/Monday.csv", CLEAN)
        archive.writestr("__MACOSX/._Monday.csv", b"\0")
    assert same(files.load([folder])[CIC2017], load(CLEAN + ROWS))


def test_dropped_rows_are_counted_by_reason(load):
    bad = [b"80,-5,1,1,0,0,0,0,0,1,1,BENIGN", b"80,5,,1,0,0,0,0,0,1,1,BENIGN", b"80,5,1", b"," * 11, HEADER.strip()]
    bad += [b"80,5,1,1,0,0,0,0,0,1,1," + label for label in (b"Heartbleed", b"DoS Hulk - Attempted", b"FTP-BruteForce")]
    table = load(CLEAN + b"\n".join(bad)).classified()
    assert len(table) == 4
    assert table.dropped == dict.fromkeys(
        ["negative duration", "missing or infinite value", "wrong number of cells", "empty row", "repeated header",
         "attack of no class here", "attempt with no attack in it", "label known to be wrong"], 1,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.replace(b"DDoS", b"Ransomware"), "flows.csv: it has the unknown label 'Ransomware'"),
        (CLEAN.replace(b"2500", b'"2,500"'), "its column Flow Duration needs plain numbers"),
        (b"a,b,Label\n1,2,BENIGN\n", "its columns are not those of"),
        (CLEAN.replace(b"DDoS", "атака".encode()), "the unknown label"),
        (HEADER, "holds no usable rows"),
    ],
)
def test_what_cannot_be_read_stops_the_run_and_is_named(data, cause, load):
    with pytest.raises(VedetteError, match=cause):
        load(data)


def test_nsl_kdd_is_known_without_a_header(load):
    table = load(b"0,tcp,private,S0," + b"0," * (len(KDD_COLUMNS) - 4) + b"neptune,21\n", "KDDTrain+.txt")
    assert (table.release, CLASSES[table.labels[0]], table.categories["service"].tolist()) == (
        NSL_KDD,
        "DoS",
        ["private"],
    )


def test_rows_are_converted_to_our_definitions(load):
    table = portable(load(CLEAN + b"80,4000,5,5,20,99,20,99,1,1,256,DDoS\n"))
    rows = as_examples(table)
    assert table.dropped == {"remnant of another row's connection": 1}
    assert rows.features[:, [COLUMN[name] for name in PORTABLE]] == pytest.approx(
        np.array(
            [[2.5, 3, 2, 300, 900, 1, 0], [0, 1, 1, 0, 0, 1, 0], [0.1, 1, 1, 40, 80, 0, 1], [4, 5, 5, 20, 99, 1, 0]]
        )
    )
    assert CLASSES[rows.labels[-1]] == "DoS"


def test_every_public_file_is_recognised_and_every_row_accounted_for(shared):
    expected = {
        "cicids2017.parquet": (CIC2017, 89_243),
        "cicids2018.parquet": (CIC2018, 23_211),
        "nsl-kdd": (NSL_KDD, 148_517),
    }
    expected |= {"cicids2017_improved.parquet": (CORRECTED, 56_277), "cicids2018_improved.parquet": (CORRECTED, 5000)}
    for path in (shared / "flows/as-found").iterdir():
        release = CORRECTED if "improved" in path.name else CIC2018 if "2018" in path.name else CIC2017
        expected[f"as-found/{path.name}"] = release, 180 if "snake" in path.name else 200
    for name, (release, rows) in expected.items():
        table = files.load([shared / "flows" / name])[release].classified()
        assert len(table) + table.dropped.total() == rows, name
        assert len(table.columns) in ((38,) if release == NSL_KDD else (77, 78)), name
