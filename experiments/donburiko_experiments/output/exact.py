"""Solutions and exploitabilities, for a terminal and as a plot."""

import io

from rich.console import Group, RenderableType

from donburiko_agents import Exploitability, Solution
from donburiko_env.core.rewards import UNITS
from donburiko_experiments.output.figures import rules_name
from donburiko_experiments.output.terminal import table, text


def exploitability_tables(result: Exploitability) -> Group:
    seats = zip(result.values, result.best_response_values, strict=True)
    rows = [
        [f"player_{seat}", f"{own:+.6f}", f"{best:+.6f}", f"{best - own:.6f}"] for seat, (own, best) in enumerate(seats)
    ]
    parts: list[RenderableType] = [
        text(f"{result.agent} at {rules_name(result.rules.to_dict())}: {result.infosets:,} information sets\n"),
        table(f"Exact values, in {result.units}", ["Seat", "The agent", "A best response", "Gain"], rows),
        text(f"NashConv {result.nash_conv:.6f}, and exploitability (half of it) {result.exploitability:.6f}", "bold"),
    ]
    if result.mistakes:
        parts.append(text("\nWhere it loses most to the best response", "bold"))
        parts += [
            text(f"\n{number}. {mistake}".replace(".\n", ".\n   ").replace(":\n", ":\n   "))
            for number, mistake in enumerate(result.mistakes, 1)
        ]
    return Group(*parts)


def solution_lines(solution: Solution) -> Group:
    low, high = solution.value_bounds
    barred = "".join(f"; seat {seat} may not hide" for seat in solution.honest)
    return Group(
        text(f"{rules_name(solution.agent.rules.to_dict())}{barred}: {solution.infosets:,} information sets"),
        text(f"Value for seat 0: {solution.value:+.6f} {UNITS[solution.reward]}", "bold"),
        text(f"The game's true value lies from {low:+.6f} to {high:+.6f}."),
        text(
            f"NashConv {solution.nash_conv:.3g} after {solution.iterations:,} iterations, "
            f"in {solution.history[-1]['seconds']:.1f} s"
        ),
    )


def convergence_png(solution: Solution) -> bytes:
    """NashConv against iterations. It is drawn without pyplot, so it needs no display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.8), dpi=150, layout="constrained")
    axes = figure.subplots()
    iterations, gaps = ([point[key] for point in solution.history] for key in ("iterations", "nash_conv"))
    axes.loglog(iterations, [max(gap, 1e-12) for gap in gaps], ".-", label="average policy")
    axes.axhline(solution.target, color="grey", linestyle="--", label="target")
    axes.set(xlabel="Iterations of discounted CFR", ylabel=f"NashConv ({UNITS[solution.reward]})")
    axes.set_title(rules_name(solution.agent.rules.to_dict()), wrap=True, fontsize=10)
    axes.grid(alpha=0.3)
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
