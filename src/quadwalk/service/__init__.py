"""The HTTP service. It keeps live data and asks the model; it recommends nothing itself.

`server` starts the workers and the `scheduler`. A worker (`app`, `api`) answers from the served
models (`registry`) and the event log (`store`). The scheduler runs `refit` in a process of its own.
"""
