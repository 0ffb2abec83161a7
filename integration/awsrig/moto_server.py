"""Runs moto's server, mended where it refuses what DynamoDB takes, and where the
time of a call grows with the whole table. It is written for the pinned version."""

import copy
import sys
import threading

from moto.dynamodb.models.dynamo_type import DynamoType
from moto.dynamodb.models.table import Table
from moto.server import main

# moto parses by recursion, and an add of 280 counters is too deep for the default.
sys.setrecursionlimit(20_000)
threading.stack_size(64 << 20)

size_as_sent = DynamoType.size
query_whole_table = Table.query


def size(self):
    """DynamoDB counts a binary value's bytes; moto counts its base64."""
    if self.is_binary() and isinstance(self.value, str):
        return len(self.value.rstrip("=")) * 3 // 4
    return size_as_sent(self)


def query(self, hash_key, *args, **kwargs):
    """Shows the query only its own partition."""
    view = copy.copy(self)
    view.items = {hash_key: self.items.get(hash_key, {})}
    return query_whole_table(view, hash_key, *args, **kwargs)


def snapshot(self, memo):
    """A transaction rolls back to this. It may share the items, since the
    driver's transactions replace or delete them and never update one."""
    saved = copy.copy(self)
    saved.items = copy.copy(self.items)
    for hash_key, partition in self.items.items():
        saved.items[hash_key] = dict(partition)
    if self.stream_shard:
        saved.stream_shard = copy.copy(self.stream_shard)
        saved.stream_shard.table = saved
        saved.stream_shard.items = list(self.stream_shard.items)
    return saved


DynamoType.size = size
Table.query = query
Table.__deepcopy__ = snapshot
main()
