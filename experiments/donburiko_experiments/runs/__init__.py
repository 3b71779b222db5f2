"""What every kind of run needs: the runner, its workers, and intervals."""
