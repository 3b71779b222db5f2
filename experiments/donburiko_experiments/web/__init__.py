"""The table in a browser. Only `app` and `store` need the [web] extra."""
