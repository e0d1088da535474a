"""Record a PyTorch function once, for one member, and replay it in a single compiled call.

`record` watches the function, `rules` turns each operator into the instructions of `ops`, `plan`
and `blocks` shorten them and give them addresses, and `replay` runs them. The other modules are
its kernels.
"""
