"""Finished flows as Arrow, Parquet or CSV."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from vedette.outputs.columns import ENDPOINTS, SCHEMA, to_arrow
from vedette_contracts.errors import VedetteError
from vedette_contracts.files import replacing
from vedette_sensor.flows.finished import PAGE, finished_flows
from vedette_sensor.inputs.reading import Examined, PathLike, Progress, Reading
from vedette_sensor.meter import Meter


def flow_batches(
    paths: Sequence[PathLike], examined: Examined, progress: Progress | None = None
) -> Iterator[pa.RecordBatch]:
    meter = Meter(thinning=False)
    return map(to_arrow, finished_flows(Reading(paths, meter, examined, progress), meter))


def write_flows(paths: Sequence[PathLike], output: Path, progress: Progress | None = None) -> Examined:
    from pyarrow.csv import CSVWriter
    from pyarrow.parquet import ParquetWriter

    suffix = output.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise VedetteError(f"cannot tell the format of {output}: end its name with .parquet or .csv")
    examined = Examined()
    with replacing(output) as partial:
        sink = os.fspath(partial)
        # Readers skip row groups by time and address, and statistics of the features would only cost time.
        quick = {"use_dictionary": False, "write_statistics": list(ENDPOINTS), "write_batch_size": PAGE}
        with CSVWriter(sink, SCHEMA) if suffix == ".csv" else ParquetWriter(sink, SCHEMA, **quick) as writer:
            for batch in flow_batches(paths, examined, progress):
                writer.write_batch(batch)
    return examined
