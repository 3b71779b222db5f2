"""A solve's convergence, as a plot."""

import io

from donburiko_agents import Solution
from donburiko_env.core.rewards import UNITS
from donburiko_env.render.words import rules_name


def convergence_png(solution: Solution) -> bytes:
    """NashConv against iterations. It is drawn without pyplot, so it needs no display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.8), dpi=150, layout="constrained")
    axes = figure.subplots()
    iterations, gaps = ([point[key] for point in solution.history] for key in ("iterations", "nash_conv"))
    axes.loglog(iterations, [max(gap, 1e-12) for gap in gaps], ".-", label="average policy")
    axes.axhline(solution.target, color="grey", linestyle="--", label="target")
    axes.set(xlabel="Iterations of discounted CFR", ylabel=f"NashConv ({UNITS[solution.reward]})")
    axes.set_title(rules_name(solution.agent.rules), wrap=True, fontsize=10)
    axes.grid(alpha=0.3)
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
