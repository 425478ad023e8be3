"""The most that one request may hold. docs/serving.md states each."""

HEAD = 64 * 1024  # bytes of URL and headers
BODY = 2 * 1024 * 1024  # bytes
TOO_LARGE = f"larger than {BODY:,} bytes"
WAIT = 75  # seconds for a request to arrive; longer than load balancers hold an idle connection
CONNECTION_AGE = 1  # seconds, after which the next reply closes a connection
K = 1000
HISTORY = 5000  # events posted with a query, and logged events read for a user between refits
BATCH = 5000  # events, items or users in one write
IDS = 50_000  # in a filter, or hidden or shown at once
CATEGORIES = 100  # of an item, or in a filter
TEXT = 1000  # characters in an id, a title or a category
LONG_TEXT = 100_000  # characters in a description or another attribute
ATTRIBUTES = 100  # names in one write that the model does not have yet
VECTOR = 4096  # values in an attribute that is a list
CLOCK_SKEW = 86_400  # seconds that an event's time may lie ahead
CREDIT_DAYS = 30  # for which an event can be credited to a list
