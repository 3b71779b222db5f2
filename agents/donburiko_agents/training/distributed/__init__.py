"""One run on several processes. Each plays its own games, and their gradients are averaged."""
