"""Two consumers, two scorers and a worker on servers of their own, and the faults that befall them."""

import os
import random
import shutil
import signal
import time
from contextlib import ExitStack, contextmanager

from clustknn.store.redis.board import LEASE
from clustknn_services.kafka.member import SESSION_MS
from local import Kafka, Redis, RedisCluster
from tests.faults.traffic import Traffic
from tests.faults.wire import Wire
from tests.pipeline.harness import COMMAND, Pipeline, until

SLOTS = "consumer", "consumer2", "scorer", "scorer2", "recluster"
PAST_TIMEOUTS = max(LEASE, SESSION_MS) / 1000 + 1.5


class Storm:
    """Each fault is a method. With one Redis, each service reaches it through a `Wire`."""

    def __init__(self, folder, seed, cluster=False, consumer_command=COMMAND):
        self.draw, self.services, self._folder = random.Random(seed), {}, folder
        self._consumer_command, self._cleanup = consumer_command, ExitStack()
        self.kafka = Kafka(folder / "kafka")
        self.redis = (RedisCluster if cluster else Redis)(folder / "redis")
        self.nodes = self.redis.nodes if cluster else [self.redis]
        self.wires = {} if cluster else {slot: Wire(self.redis.port) for slot in SLOTS}
        self.pipeline = Pipeline(self.kafka.bootstrap, self.redis.url, folder, recluster_interval=5)
        self.traffic = Traffic(self.pipeline, seed)

    def __enter__(self):
        with ExitStack() as cleanup:
            for server in self.kafka, self.redis:
                cleanup.callback(server.kill)
                server.start()
            for wire in self.wires.values():
                cleanup.callback(wire.close)
            cleanup.enter_context(self.pipeline)
            for slot in SLOTS:
                self.start(slot)
            self.recovered()
            self.traffic.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self.traffic.stop()
        self._cleanup.__exit__(*error)

    def start(self, slot):
        through = {"redis_url": self.wires[slot].url} if self.wires else {}
        command = self._consumer_command if slot.startswith("consumer") else COMMAND
        self.services[slot] = self.pipeline.start(slot.rstrip("2"), command=command, **through)

    def recovered(self):
        """Wait for any service that was started anew, and check that none has ended by itself."""
        for slot, child in self.services.items():
            self.pipeline.wait_for_line(
                child, "Reading partitions" if "consumer" in slot else "Writing|Watching"
            )
            assert child.running, child.output()

    def kill_a_consumer(self):
        self._replace(self.draw.choice(SLOTS[:2]))

    def kill_a_scorer(self):
        self._replace(self.draw.choice(SLOTS[2:4]))

    def kill_the_worker(self):
        self._replace("recluster")

    def kill_the_worker_in_mid_publish(self):
        step = self.draw.choice(["write_chunk", "publish", "trim"])
        until(self.wires["recluster"].trap(step, self.services["recluster"].kill).is_set)
        self.start("recluster")

    def leave_and_join(self):
        for slot in self.draw.choice(SLOTS[:2]), self.draw.choice(SLOTS[2:4]):
            self.services[slot].stop()
            assert self.services[slot].process.returncode == 0
            self.start(slot)

    def pause_a_consumer_and_a_scorer(self):
        """Where there are wires, each is stopped with a write on its way, which then arrives very late."""
        scripts = {self.draw.choice(SLOTS[:2]): "commit", self.draw.choice(SLOTS[2:4]): "write_lists"}
        if self.wires:
            for sprung in [
                self.wires[s].trap(name, lambda s=s: self._pause(s)) for s, name in scripts.items()
            ]:
                until(sprung.is_set)
        else:
            self._pause(*scripts)

    def drop_a_reply(self):
        slot = self.draw.choice(SLOTS[:4])
        script = "commit" if "consumer" in slot else self.draw.choice(["claim", "write_lists", "release"])
        until(self.wires[slot].trap(script, drop_reply=True).is_set)

    def restart_kafka(self):
        self.draw.choice([self.kafka.stop, self.kafka.kill])()
        self.kafka.start()

    def restart_redis(self):
        node = self.draw.choice(self.nodes)
        self.draw.choice([node.stop, node.kill])()
        node.start()

    def put_redis_back(self, unseen=False):
        node = self.draw.choice(self.nodes)
        node.client().save()
        time.sleep(self.draw.uniform(1, 3))
        with self._stopped(*SLOTS[:2] * unseen):
            node.kill()
            shutil.rmtree(logs := node.data / "appendonlydir")
            logs.mkdir()
            (node.data / "dump.rdb").rename(logs / "older.rdb")
            (logs / "appendonly.aof.manifest").write_text("file older.rdb seq 1 type b\n")
            node.start()

    def put_redis_back_unseen(self):
        """The consumers sleep through it, so they get no error, and only the offsets can tell them."""
        self.put_redis_back(unseen=True)

    def fill_redis(self):
        """Until a write is refused, or a service finds Redis full by itself and so tries none."""

        def complaints():
            return sum(child.output().count("at its maxmemory") for child in self.services.values())

        with self.draw.choice(self.nodes).client() as client:
            before = complaints()
            client.config_set("maxmemory", client.info("memory")["used_memory"] // 2)
            until(lambda: "errorstat_OOM" in client.info("errorstats") or complaints() > before)
            time.sleep(self.draw.uniform(0.5, 2))
            client.config_set("maxmemory", 0)
            client.config_resetstat()

    def _replace(self, slot):
        self.services[slot].kill()
        self.start(slot)

    def _pause(self, *slots):
        with self._stopped(*slots):
            time.sleep(PAST_TIMEOUTS)

    @contextmanager
    def _stopped(self, *slots):
        for slot in slots:
            os.kill(self.services[slot].process.pid, signal.SIGSTOP)
        yield
        for slot in slots:
            os.kill(self.services[slot].process.pid, signal.SIGCONT)


ON_A_CLUSTER = [
    Storm.kill_a_consumer,
    Storm.kill_a_scorer,
    Storm.kill_the_worker,
    Storm.leave_and_join,
    Storm.pause_a_consumer_and_a_scorer,
    Storm.restart_kafka,
    Storm.restart_redis,
    Storm.put_redis_back,
    Storm.put_redis_back_unseen,
    Storm.fill_redis,
]
FAULTS = [*ON_A_CLUSTER, Storm.kill_the_worker_in_mid_publish, Storm.drop_a_reply]
