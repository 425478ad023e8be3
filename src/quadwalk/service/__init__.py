"""The HTTP service. It keeps live data and asks the model; it recommends nothing itself.

`server` starts workers (`app`), which answer from a model and the log (`live`, `eventlog`), and a
`keeper`, which has the log folded into new models (`folding`).
"""
