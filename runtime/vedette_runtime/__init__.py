"""What the processes share as they run: Kafka clients, metrics and health, and the kernel cache."""
