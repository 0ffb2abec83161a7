"""Runs moto's server, mended where it refuses what DynamoDB takes."""

import sys
import threading

from moto.dynamodb.models.dynamo_type import DynamoType
from moto.server import main

# moto parses by recursion, and an add of 280 counters is too deep for the default.
sys.setrecursionlimit(20_000)
threading.stack_size(64 << 20)

size_as_sent = DynamoType.size


def size(self):
    """DynamoDB counts a binary value's bytes; moto counts its base64."""
    if self.is_binary() and isinstance(self.value, str):
        return len(self.value.rstrip("=")) * 3 // 4
    return size_as_sent(self)


DynamoType.size = size
main()
