import json
import os

from confluent_kafka import Consumer

settings = {"group.id": "my-consumer", "auto.offset.reset": "earliest"}
consumer = Consumer({"bootstrap.servers": os.environ.get("VEDETTE_BROKERS", "127.0.0.1:9092"), **settings})
consumer.subscribe(["vedette.alerts"])
while True:
    if (message := consumer.poll(1)) is not None and not message.error():
        alert = json.loads(message.value())
        print(alert["event"]["id"], alert["event"]["action"], alert["message"], flush=True)
