"""The stack without Docker: real Kafka, Redis and Prometheus servers on loopback.

    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
        print(kafka.bootstrap, redis.url)

What is missing is installed under the checkout's `.stack/` on first use.
"""

from local.certificate import Certificate
from local.install import StackError, program
from local.kafka import Kafka, SecureKafka
from local.process import Child, Server, free_port
from local.prometheus import Prometheus
from local.redis import Redis, RedisCluster, SecureRedis

__all__ = [
    "Certificate",
    "Child",
    "Kafka",
    "Prometheus",
    "Redis",
    "RedisCluster",
    "SecureKafka",
    "SecureRedis",
    "Server",
    "StackError",
    "free_port",
    "program",
]
