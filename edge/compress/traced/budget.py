"""`--speedup` and `--max-latency` for a traced network: prune until its file is fast enough."""

import math
from collections.abc import Callable
from typing import NamedTuple

from edge.compress.budget import Stopwatch
from edge.compress.importance import Batches
from edge.compress.traced.prune import Pruned, prune_traced, without_gates
from edge.core.console import say
from edge.core.errors import UsageError
from edge.nets.traced.cutting import Cuts
from edge.nets.traced.network import TracedNetwork

MARGIN = 0.95  # for the noise between two timings
AIM, NEAR = 0.93, 0.89  # of the budget. One that is faster than that was pruned too far
ATTEMPTS = 6
Measure = Callable[[Pruned], float]


class Goal(NamedTuple):
    stopwatch: Stopwatch
    setting: str  # all that decides a timing, but for the network
    speedup: float | None  # over the same network in int8
    budget_ms: float | None


class Fitting(NamedTuple):
    pruned: Pruned
    budget_ms: float
    ms: float


def prune_to_goal(
    net: TracedNetwork, batches: Batches, goal: Goal, timed: Measure, error_after_trial: Measure
) -> Fitting:
    """Attention gates take much time for their few weights, so it is tried without them too.

    Only training shows which is better: a lost gate is soon made up for, and lost channels are not.
    """
    whole = Pruned(net, Cuts(), 1)
    whole_ms = timed(whole)
    budget = goal.budget_ms or whole_ms / (goal.speedup or 1)
    device = goal.stopwatch.device_label
    say(f"In int8 it takes {whole_ms:.2f} ms on {device}, and may take {budget:.2f}.")
    found = [_narrowed(whole, whole_ms, batches, budget, timed)]
    if found[0][0] is not whole and (plain := without_gates(net, batches)):
        say(f"Without its attention gates it takes {(plain_ms := timed(plain)):.2f} ms.")
        found.append(_narrowed(plain, plain_ms, batches, budget, timed))
    if not (fitting := [each for each in found if each[1] <= budget]):
        ms = min(ms for _, ms in found)
        raise UsageError(
            f"Pruning brings the network down to {ms:.2f} ms, which is {whole_ms / ms:.2f} times "
            f"as fast, and not to {budget:.2f} ms. Ask for less, or let it teach a tier."
        )
    if len(fitting) > 1:
        fitting.sort(key=lambda each: error_after_trial(each[0]))
        better = "with" if fitting[0] is found[0] else "without"
        say(f"After a short training, it is better {better} its gates.")
    return Fitting(fitting[0][0], budget, fitting[0][1])


def _narrowed(
    start: Pruned, start_ms: float, batches: Batches, budget: float, timed: Measure
) -> tuple[Pruned, float]:
    """The estimate of time is corrected by each timing, until one is just within the budget."""
    tried, share, ms = {1.0: (start, start_ms)}, 1.0, start_ms
    for _ in range(ATTEMPTS if ms > budget * MARGIN else 0):
        if ms > budget * MARGIN:
            share *= budget * AIM / ms
        else:  # back, as though the time were a power of the share
            share **= math.log(budget * AIM / start_ms) / math.log(ms / start_ms)
        net, cuts, reached = prune_traced(start.net, batches, share)
        if reached in tried:  # widths move in steps
            if (ms := tried[reached][1]) <= budget * MARGIN:
                break
            continue
        cuts = Cuts(dropped=start.cuts.dropped + cuts.dropped, kept=cuts.kept)
        pruned = Pruned(net, cuts, reached * start.share)
        share, ms = reached, timed(pruned)
        tried[share] = pruned, ms
        say(f"  {ms:.2f} ms, with {pruned.share:.0%} of the work left")
        if NEAR * budget <= ms <= MARGIN * budget:
            break
    fitting = (share for share, (_, ms) in tried.items() if ms <= budget * MARGIN)
    return tried[max(fitting, default=min(tried))]
