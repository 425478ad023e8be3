"""The most that one request may hold. docs/serving.md states each."""

HEAD = 64 * 1024  # bytes of URL and headers
BODY = 2 * 1024 * 1024  # bytes
TOO_LARGE = f"larger than {BODY:,} bytes"
WAIT = 75  # seconds for a request to arrive; longer than load balancers hold an idle connection
CONNECTION_AGE = 1  # seconds, after which the next reply closes a connection
K = 1000
HISTORY = 5000  # events posted with a question, and logged events read for a user between refits
BATCH = 5000  # events or items in one write
IDS = 50_000  # in a filter, or hidden or shown at once
CATEGORIES = 100  # of an item, or in a filter
TEXT = 1000  # characters in an id, a title or a category
CLOCK_SKEW = 86_400  # seconds that an event's time may lie ahead
