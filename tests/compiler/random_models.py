"""Small simulators written at random, in the constructs on which numba and Python are apt to differ.

A state is the step number and four numbers. Most statements are in branches that are taken rarely, or late.
"""

import linecache
import random
import re

STEPS = 40
HEAD = """
import math
import numpy as np
import distrcpi

LIST, MIXED, FLOATS = [3, -1, 0, 7], (2, 0.5, -3), np.array([0.5, -1.25, 0.0, 3.0])
GRID, BYTES, SINGLES = np.arange(12).reshape(3, 4) - 5, np.array([3, 250, 0, 9], np.uint8), np.float32([0.1, 0.7, 2, 0])
SHORTS, ROWS = np.array([3, -90, 127, 0], np.int8), [np.array([1, 0, 2, 5]), np.array([0, -3, 0, 1])]

def whole(i):
    return i if i % 2 else np.int64(i) > 0

def helper(i, x):
    return {helper}

class Model(distrcpi.Simulator):
    n_actions, discount, max_steps = 3, 1.0, {steps}
    open = (True, False, True)
    size, rate, wide, on = 7, 0.3, np.int64(-4), True
    costs, weights, table = [1.5, 0.0, -2.0, 4.0], (1, 0, 5), np.array([4, 0, -6, 2])

    def reset(self, rng):
        return np.array([0, rng.integers(-3, 9), rng.integers(5), 0, rng.integers(-50, 50)]){kind}
"""
OTHERS = {
    "features": "def features(self, s):\n        i, x = int(s[1]), float(s[2])\n        return np.array([{0}, 1.0])",
    "allowed": "def allowed(self, s, a):\n        i, x = int(s[1]), float(s[2])\n        return a == 0 or {0}",
    "baseline": "def baseline(self, s):\n        i, x = int(s[1]), float(s[2])\n        return int({0}) % 3",
}

# In a template, I is an integer, F a float, N either, B a truth value, A an array of four integers, V one of four
# floats, and W either. Those after `|` are likely to keep a model from compiling, and are used less often.
ATOMS = {
    "I": "i; i; 0; 1; 2; 3; -1; -7; 10; 1000003; LIST[1]; GRID[1, 2] | 2**40; 2**62; BYTES[1]",
    "F": "x; x; 0.0; 0.5; -2.5; 0.1; 1.0; 3.0; math.pi; FLOATS[1] | 1e200; math.inf; SINGLES[1]",
    "B": "i > 2; x < 0.5; True; False",
    "A": "GRID[1]; np.arange(4); np.array([i, 0, 2, -1]) | LIST; BYTES",
    "V": "FLOATS; np.array([x, 0.0, 1.5, -1.0]); np.ones(4) | SINGLES",
}
OF_MODEL = {
    "I": "self.size; self.wide; self.table[2]; self.weights[2]; len(s)",
    "F": "self.rate; self.costs[0]; self.costs[i % 4]",
    "B": "self.on; self.open[i % 3]; s[1] > 0; s[2] == s[3]",
    "A": "self.table",
    "V": "np.array(self.costs); np.asarray(self.costs) | self.costs",
}
OF_STEP = {
    "I": "a; j; rng.integers(4); rng.poisson(2.5); rng.binomial(i % 5, 0.4); rng.choice(LIST)",
    "F": "y; y; rng.random(); rng.uniform(-2, 2); rng.exponential(abs(x))",
    "B": "a == 1; rng.random() < 0.5",
}
COMPOUNDS = {
    "I": """I + I; I - I; I * I; I * I * I; I // I; I % I; -I; abs(I); I ** 2; I ** (I % 70 - 5); 2 ** (I % 70);
        I << (I % 70); I >> (I % 70 - 2); I & I; I ^ I; ~I; min(I, I); max(I, I, I); int(N); round(N); math.floor(N);
        math.ceil(F); int(B); I + B; I * B; (I if B else I); LIST[I % 6 - 1]; A[I % 7 - 5]; GRID[I % 3][I % 4];
        A.sum(); A.max(); np.min(A); np.argmax(W); W.argmin(); A.prod(); np.count_nonzero(W); (W > N).sum(); sum(A);
        max(A); len(A[I % 6 - 3 :]); divmod(I, I)[1]; np.sign(I); np.abs(I); np.maximum(I, I); np.clip(I, I, I);
        np.searchsorted(np.sort(V), N); sum([I, I]); max([I, I]); math.gcd(I, I); int(BYTES[I % 4]); (I or I);
        (I and I); sum([k * I for k in range(3)]); len([I] * (I % 3) + [I]); sorted([I, I, I])[1]; np.argsort(W)[0];
        pow(I, 3); np.mod(I, I); np.power(I, I % 4 - 1); np.int64(F); np.unique(A)[-1]; np.bincount(A % 3)[0];
        SHORTS[I % 4] * I; I - SHORTS[1]; -SHORTS[2] // I; GRID[A % 4, 1].sum(); GRID[:, W > N].sum(); whole(I);
        np.take(A, I % 6); ROWS[I % 3].cumsum()[2]; len(set(A)); A[np.where(W > N)].sum(); np.convolve(A, A)[2]
        | B + B; B - B; -B; ~B; B * B + B; BYTES[I % 4] - I; len(LIST + LIST); (LIST * 2)[5]; round(I, -1); LIST[B]""",
    "F": """F + N; N - F; F * N; N / N; F // N; F % N; N % F; -F; abs(F); F ** 2; F ** 3; F ** (I % 9 - 4); N ** 0.5;
        2.0 ** N; math.sqrt(N); math.log(N); math.exp(N); np.sqrt(N); np.log(N); np.exp(N); math.sin(N); np.cos(N);
        math.tanh(F); math.pow(N, N); math.atan2(N, N); math.hypot(N, N); math.log1p(F); math.acos(F); min(F, N);
        max(N, F); np.minimum(F, N); np.maximum(N, F); np.clip(F, N, N); np.clip(N, 0, F); round(F, 1); np.round(F);
        np.round(F, 1); np.floor(F); float(N); float(B); F * B; (N if B else F); V[I % 6 - 1]; MIXED[I % 4]; V.sum();
        W.mean(); V.min(); np.max(V); np.dot(V, V); V @ V; W.std(); np.median(W); np.linalg.norm(V); min(V); np.sign(F);
        np.interp(N, np.arange(4.0), V); np.sum(V[W > N]); W[I % 5 :].mean(); np.ptp(V); helper(I, F); np.power(F, N);
        np.average(W); np.percentile(W, 30); np.nansum(V); round(N / 8, 2); round(F * 1.005, 2); SHORTS[I % 4] / N
        | SINGLES[I % 4] * N; np.exp(B); np.nanmax(V); math.fsum(V)""",
    "B": """N < N; N >= N; N == N; I != I; N < N <= N; (B and B); (B or B); not B; not N; B & B; B ^ B; bool(N);
        I in (1, 2, 7); N in LIST; I in A; (W > N).any(); np.all(W); math.isnan(F); np.isfinite(F); np.isclose(F, N);
        np.array_equal(A, A); (I, I) < (I, I); np.logical_and(B, N); I in range(3); I in {1, 2}
        | SINGLES[0] == N; LIST == LIST; I is I""",
    "A": """A + A; A - I; A * A; A // I; A % A; -A; np.abs(A); A ** (I % 4 - 1); np.maximum(A, I); np.cumsum(A);
        np.roll(A, I % 9 - 4); A[::-1]; np.sort(A); np.where(W > N, A, I); np.clip(A, I, I); V.astype(int); A * (W > N);
        np.array([I, I, I, I]); np.full(4, I); A[A % 5]; np.concatenate((A[:1], A[1:])); A.copy(); A & I; A + B;
        np.array([k * I for k in range(4)]); np.diff(np.append(A, I)); np.sign(A); np.flip(A)
        | (W > N) + (W > N); A << I % 70; np.array([N, N, N, N], np.int8)""",
    "V": """V + W; V * N; W / N; V / W; V // N; V % N; A * F; V ** 2; W ** 0.5; np.sqrt(W); np.exp(W); np.sin(V);
        np.minimum(V, W); np.clip(W, F, F); np.where(W > N, V, N); np.cumsum(V); np.sort(V); np.round(V); np.floor(V);
        A.astype(float); np.array([F, N, N, N]); np.linspace(N, N, 4); np.roll(V, 1); V[A % 4]""",
}
STATEMENTS = """
    j = I; y = N; y += N; j += I; j -= B; j *= I; y /= N; j //= I; i, j = j, i; r += N; r += N; r -= F; r = N;
    s[1 + I % 5] = E; s[-(I % 4) - 1] += E; s[1:] = Z; s[2:] = s[1:-1]; s[1:-1] = s[2:]; s[2:] += s[1:-1]; s[1:] += Z;
    s[1:] -= s[:0:-1]; s[1:] = s[:0:-1]; s[1:] *= E; s[1], s[2] = s[2], s[1]; s[1:3] = E, E; s[1 : I % 6] = E;
    s[1:][W > N] = E; s[1 + A % 4] = s[1:]; s[1 + A % 4] += Z; s[1:] = np.roll(s[1:], 1); s[1:] //= E;
    s[1:] += Z[:I % 4]; s[3] = N; s[1:] = W; late = N; r += late; return r, B; assert B; kept = s[1:]$kept[0] = E;
    kept = A.copy()$kept[1] = N$r += kept[1]; items = [I, I]$items.append(I)$r += items[I % 4];
    items = [F]$items[0] = N$r += items.pop(); r += self.move(s, E); r += ((s[1:] + 1) * self.move(s, E)).sum()
    | items = [I, I]$items[0] = N$r += items[0]; s[1:] *= N; s[1:].fill(N); s[1:] /= N"""
LONE_CAPITAL = re.compile(r"(?<![A-Za-z0-9])[IFNBAVWEZ](?![A-Za-z0-9])")
CONDITIONS = ["B", "B", f"s[0] == {STEPS - 5}", f"s[0] > {STEPS - 8}", "rng.random() < 0.1", "s[0] % 7 == 3"]


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.floats = self.rng.random() < 0.4
        self.scopes = [ATOMS]
        self.in_helper = False

    def pick(self, templates):
        usual, _, unusual = templates.partition("|")
        chosen = unusual if unusual and self.rng.random() < 0.025 else usual
        template = self.rng.choice(chosen.split(";")).strip()
        return self.pick(templates) if self.in_helper and "helper" in template else template

    def fill(self, template, depth):
        """Replace each capital letter that stands alone."""
        return LONE_CAPITAL.sub(lambda match: self.expression(match[0], depth), template)

    def expression(self, kind, depth):
        entries = {"E": "F" if self.floats else "I", "Z": "V" if self.floats else "A"}  # of the state's type
        kind = {"N": self.rng.choice("IF"), "W": self.rng.choice("AV"), **entries}.get(kind, kind)
        if depth > 0 and self.rng.random() < 0.7:
            return f"({self.fill(self.pick(COMPOUNDS[kind]), depth - 1)})"
        if len(self.scopes) > 1 and kind in entries.values() and self.rng.random() < 0.4:
            return f"s[{self.rng.randint(1, 4)}]" if kind in "IF" else "s[1:]"
        scope = self.rng.choice([scope for scope in self.scopes if kind in scope])
        return f"({self.pick(scope[kind])})"

    def statement(self, indent):
        lines = self.fill(self.pick(STATEMENTS), 2).split("$")
        form = self.rng.random()
        if form < 0.6 or lines[0].startswith(("return", "assert", "r += late")):
            lines = [f"if {self.fill(self.rng.choice(CONDITIONS), 1)}:", *(f"    {line}" for line in lines)]
        elif form < 0.7:
            lines = [f"for _ in range({self.fill('I', 0)} % 4):", *(f"    {line}" for line in lines)]
        return [" " * indent + line for line in lines]

    def source(self):
        self.in_helper = True
        text = HEAD.format(helper=self.fill("F", 2), steps=STEPS, kind=" * 0.5" if self.floats else "")
        self.in_helper = False
        self.scopes = [ATOMS, OF_MODEL]
        method = self.rng.choice([*OTHERS, None, None])
        if method:
            result = {"features": "F", "allowed": "B", "baseline": "N"}[method]
            text += "\n    " + OTHERS[method].format(self.fill(result, 2)) + "\n"
        self.scopes.append(OF_STEP)
        body = [line for _ in range(self.rng.randint(2, 4)) for line in self.statement(8)]
        unassigned = ["        if a == 2:", "            late = 1.5"] if "late" in "".join(body) else []
        lines = [
            "    def move(self, s, by):\n        s[2] += by\n        return 2\n",
            "    def step(self, s, a, rng):",
            "        s[0] += 1",
            "        i, j, x, y, r = int(s[1]), int(s[2]), float(s[3]), s[4] / 4, 0",
            *unassigned,
            *body,
            "        return r + y + j, False",
        ]
        return "\n".join([text, *lines, ""])


def random_model(seed):
    """A simulator and its source."""
    source = Writer(seed).source()
    name = f"random model {seed}"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    namespace = {"__name__": "random_model"}
    exec(compile(source, name, "exec"), namespace)
    return namespace["Model"](), source
