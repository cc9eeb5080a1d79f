"""All that touches Kafka."""

import logging

# The client logs every failed attempt to connect. What matters reaches us as an exception, and is said once.
logging.getLogger("kafka").setLevel(logging.CRITICAL)
