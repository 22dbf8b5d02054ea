"""The HTTP API, the proxy, and the review store and pages. It needs the [server] extra."""
