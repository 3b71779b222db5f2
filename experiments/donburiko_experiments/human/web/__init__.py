"""The table in a browser. Only `app` needs the [web] extra."""
