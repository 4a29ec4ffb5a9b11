"""`--speedup` and `--max-latency` for a traced network: prune until its file is fast enough."""

import math
from collections.abc import Callable
from typing import NamedTuple

from edge.compress.budget import Stopwatch
from edge.compress.importance import Batches
from edge.compress.traced.prune import Pruned, prune_traced
from edge.core.console import say
from edge.core.errors import UsageError
from edge.nets.traced.cutting import Cuts
from edge.nets.traced.network import TracedNetwork

MARGIN = 0.95  # for the noise between two timings
AIM, NEAR = 0.93, 0.85  # of the budget. One that is faster than that was pruned too far
ATTEMPTS = 6


class Goal(NamedTuple):
    stopwatch: Stopwatch
    setting: str  # all that decides a timing, but for the network
    speedup: float | None  # over the same network in int8
    budget_ms: float | None


class Fitting(NamedTuple):
    pruned: Pruned
    budget_ms: float
    ms: float
    whole_ms: float  # before pruning


def prune_to_goal(
    net: TracedNetwork, batches: Batches, goal: Goal, timed: Callable[[Pruned], float]
) -> Fitting:
    """The estimate of time is corrected by each timing, until one is just within the budget."""
    pruned = Pruned(net, Cuts(), 1)
    ms = whole_ms = timed(pruned)
    budget = goal.budget_ms or whole_ms / (goal.speedup or 1)
    say(
        f"In int8 it takes {ms:.2f} ms on {goal.stopwatch.device_label}, and may take {budget:.2f}."
    )
    tried, share = {1.0: (pruned, ms)}, 1.0
    for _ in range(ATTEMPTS if ms > budget * MARGIN else 0):
        if ms > budget * MARGIN:
            share *= budget * AIM / ms
        else:  # back, as though the time were a power of the share
            share **= math.log(budget * AIM / whole_ms) / math.log(ms / whole_ms)
        pruned = prune_traced(net, batches, share)
        if pruned.share in tried:  # widths move in steps
            if (ms := tried[pruned.share][1]) <= budget * MARGIN:
                break
            continue
        share, ms = pruned.share, timed(pruned)
        tried[share] = pruned, ms
        say(f"  {ms:.2f} ms, with {share:.0%} of the work left")
        if NEAR * budget <= ms <= MARGIN * budget:
            break
    fitting = (share for share, (_, ms) in tried.items() if ms <= budget * MARGIN)
    pruned, ms = tried[max(fitting, default=min(tried))]
    if ms > budget:
        raise UsageError(
            f"Pruning brings the network down to {ms:.2f} ms, which is {whole_ms / ms:.2f} times "
            f"as fast, and not to {budget:.2f} ms. Ask for less, or let it teach a tier."
        )
    return Fitting(pruned, budget, ms, whole_ms)
