"""How a consumer reads a backlog."""

from clustknn_services.kafka.broker import connected
from clustknn_services.kafka.member import BATCHING, Member
from tests.pipeline.harness import Pipeline, until

PARTITIONS, PER_TURN, MESSAGES = 8, 16, 96


def test_no_partition_waits_for_anothers_backlog(kafka, redis_server, tmp_path):
    message = bytes(BATCHING["max_partition_fetch_bytes"] // PER_TURN)
    with Pipeline(kafka.bootstrap, redis_server.url, tmp_path, partitions=PARTITIONS) as pipeline:
        pipeline.create_topic()
        for partition in range(PARTITIONS):
            pipeline.produce(*[message] * MESSAGES, partition=partition)
        with connected(pipeline.settings) as broker:
            member = Member(broker)
            until(lambda: not member.poll() and member.stable and member.assigned)
            member.go_to({})
            until(lambda: member.poll() and MESSAGES in member.positions.values())
            assert len(member.positions) == PARTITIONS
            assert min(member.positions.values()) > PER_TURN, member.positions
