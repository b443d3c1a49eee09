"""Team-draft interleaving (Radlinski, Kurup and Joachims, 2008)."""

from collections.abc import Sequence

import numpy as np


def interleave_rankings(
    ranking_a: Sequence[int], ranking_b: Sequence[int], size: int, rng: np.random.Generator
) -> tuple[list[int], str]:
    """Merge two rankings. Return the rows, and the team ("A" or "B") of each position.

    The first team of each round is random, so clicks that ignore the items favour neither team.
    Rows drafted after one ranking is exhausted belong to neither team, and are marked "-".
    """
    team_by_row: dict[int, str] = {}
    stacks = {"A": list(reversed(ranking_a)), "B": list(reversed(ranking_b))}
    while len(team_by_row) < size and any(stacks.values()):
        round_rows = []
        for team in "AB" if rng.random() < 0.5 else "BA":
            stack = stacks[team]
            while stack and stack[-1] in team_by_row:
                stack.pop()
            if stack:
                team_by_row[stack[-1]] = team
                round_rows.append(stack[-1])
        if len(round_rows) == 1:
            team_by_row[round_rows[0]] = "-"
    return list(team_by_row)[:size], "".join(team_by_row.values())[:size]
