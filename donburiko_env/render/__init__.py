"""Ways to show the table. Each draws from an observation, so none can show more than its seat knows."""
