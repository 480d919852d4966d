"""Answers that cannot all be right.

With two classes, a closed chain of pairs must have an even number of "dissimilar" answers. Each
chain that has an odd number holds a wrong answer, so chains that share no answer give a lower
bound on how many are wrong.
"""

from collections import deque
from collections.abc import Iterator, Sequence

from sdopt.cli.messages import say, working
from sdopt.io.pairs import Answers

_ROUNDS = 5
_MANY_PAIRS = 20_000
_SHOWN = 5


def report_contradictions(answers: Answers, ids: list[str]) -> list[list[int]]:
    """Show the shortest contradictory chains, and return the lines of every one."""
    pairs, similar = answers.pairs.tolist(), answers.similar.tolist()
    with working("Checking the answers"):
        chains = contradictions(pairs, similar)
    if chains:
        say(
            f"warning: Some answers contradict each other. At least {len(chains):,} must be wrong, "
            "one in each of these chains (= alike, != different):"
        )
    for chain in chains[:_SHOWN]:
        steps = (
            f"line {answers.lines[i]}: {ids[pairs[i][0]]} {'=' if similar[i] else '!='} "
            f"{ids[pairs[i][1]]}"
            for i in chain
        )
        say("  " + "; ".join(steps))
    if len(chains) > _SHOWN:
        say(f"  and {len(chains) - _SHOWN:,} more, which --json lists.")
    return [answers.lines[chain].tolist() for chain in chains]


def contradictions(pairs: Sequence[Sequence[int]], similar: Sequence[bool]) -> list[list[int]]:
    """Contradictory chains that share no answer, shortest first, as positions in `pairs`.

    The list is empty exactly when some labelling agrees with every answer.

    Examples
    --------
    >>> contradictions([(0, 1), (1, 2), (2, 3), (0, 2)], [True, True, False, False])
    [[0, 1, 3]]
    """
    chains = list(_opposite_answers(pairs, similar))
    used = {answer for chain in chains for answer in chain}
    for _ in range(_ROUNDS if len(pairs) <= _MANY_PAIRS else 1):  # later rounds only find more
        before = len(chains)
        remaining = [answer for answer in range(len(pairs)) if answer not in used]
        for chain in sorted(_odd_cycles(pairs, similar, remaining), key=len):
            if used.isdisjoint(chain):
                used.update(chain)
                chains.append(sorted(chain))
        if len(chains) == before:
            break
    return sorted(chains, key=len)


def _opposite_answers(
    pairs: Sequence[Sequence[int]], similar: Sequence[bool]
) -> Iterator[list[int]]:
    """One pair, answered both ways."""
    unmatched: dict[tuple[int, int, bool], list[int]] = {}
    for answer, (pair, alike) in enumerate(zip(pairs, similar, strict=True)):
        low, high = sorted(pair)
        if opposite := unmatched.get((low, high, not alike)):
            yield [opposite.pop(), answer]
        else:
            unmatched.setdefault((low, high, alike), []).append(answer)


def _odd_cycles(
    pairs: Sequence[Sequence[int]], similar: Sequence[bool], answers: list[int]
) -> Iterator[list[int]]:
    """Label the bags along a breadth-first forest; an answer that disagrees closes such a cycle."""
    neighbours: dict[int, list[tuple[int, int]]] = {}
    for answer in answers:
        a, b = pairs[answer]
        neighbours.setdefault(a, []).append((b, answer))
        neighbours.setdefault(b, []).append((a, answer))
    side: dict[int, bool] = {}
    depth: dict[int, int] = {}
    parent: dict[int, tuple[int, int]] = {}
    for root in neighbours:
        if root in side:
            continue
        side[root], depth[root], queue = True, 0, deque([root])
        while queue:
            bag = queue.popleft()
            for other, answer in neighbours[bag]:
                if other not in side:
                    side[other], depth[other] = side[bag] == similar[answer], depth[bag] + 1
                    parent[other] = bag, answer
                    queue.append(other)
    for answer in answers:
        a, b = pairs[answer]
        if (side[a] == side[b]) != similar[answer]:
            cycle = [answer]
            while a != b:
                if depth[a] < depth[b]:
                    a, b = b, a
                a, step = parent[a]
                cycle.append(step)
            yield cycle
