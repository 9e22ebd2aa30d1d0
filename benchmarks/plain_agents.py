"""Two Faust agents to compare the worker with: one that only decodes, and one as a first attempt would be written."""

import asyncio
import json
import logging
import os
import sys
import time

import faust
import numpy as np

from vedette.detection import SHIPPED_BUNDLE
from vedette_contracts import bundle, wire
from vedette_contracts.settings import load
from vedette_processor.scoring.members import Int8Model
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.worker.app import faust_app


async def main(kind: str, topic: str, messages: int) -> None:
    """Print the CPU seconds from the first message to the last."""
    logging.disable()
    app, shipped = faust_app(load(), f"{kind}-{os.getpid()}"), bundle.read(SHIPPED_BUNDLE)
    scaler, model = Scaler(shipped.description.inputs.core), Int8Model(shipped.models["network"], tile=1)

    def handle(message: faust.types.Message) -> None:
        if kind == "decode":
            wire.decode(message.value, dict(message.headers))
            return
        features = np.array([list(json.loads(message.value).values())], np.float32)
        model.run(scaler.quantize(features, model.step, model.zero))

    @app.agent(app.topic(topic, acks=False))
    async def consume(stream: faust.StreamT[bytes]) -> None:
        taken, started = 0, 0.0
        async for event in stream.events():
            handle(event.message)
            taken, started = taken + 1, started or time.process_time()
            if taken == messages:
                print(time.process_time() - started, flush=True)
                os._exit(0)

    app.finalize()
    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
