"""The kinds of program: for each, statements that are added to the grammar.

Here `k` and `h` are numbers and `w` is a vector, and a statement sets them before it uses them.
`<tied>` and `<tieds>` are often 0, 1 or equal to each other. All are smooth even there.
"""

_TIED = ["z", "x[<index>]", "y[<index>, <index>]", "(z - 1)", "(x[0] - x[1])", "s", "a[<index>]"]
_TIEDS = ["x", "y[<index>]", "(x - 1)", "(x - y[0])", "(x * z)", "a", "y[:, <index>]"]
_INTS = ["np.uint8", "np.int8", "np.int16", "np.uint16", "np.uint32", "np.uint64"]
OPERANDS = {
    "tied": (_TIED, []),
    "tieds": (_TIEDS, []),
    "inputs": (_TIEDS[:4], []),
    "int": (_INTS, []),
    "counts": (["np.arange(3, dtype=<int>)", "np.array([2, 0, 1], <int>)"], []),
    "pixels": (["np.array([3, 120, 77], <int>)", "np.array([255, 3, 200], np.uint8)"], []),
    "passes": (["0", "3", "j - 1", "len(x) - 3", "len(x)", "lib.STEPS", "int(x[0] > 5)"], []),
    "cached": (["last_equal", "last_close", "last_listed", "by_tuple", "by_bytes", "by_hash"], []),
}

SHORTCUTS = [
    "<a> = lib.scaled(<vector>, <tied>)",
    "<a> = lib.shifted(<vector>, <tieds>)",
    "<s> += lib.discounted(<scalar>, <tied>)",
    "<s> += lib.blend(<tieds>, <vector>)",
    "<s> = lib.between(<scalar>, <scalar>, <tied>)",
    "k = <tied>\nif k != 0:\n    <s> += k * np.cos(<scalar>)",
    "k = <tied>\nif k != 1:\n    <array>[<index>] *= k",
    "k = <tied>\nif k:\n    <a> += k * WEIGHTS",
    "k = <tied>; <s> += 1.0 if k == 0 else np.exp(np.sin(k))",
    "k = <tied>; h = <tied>; <s> += k if k == h else 0.25 * k + 0.75 * h",
    "<s> += <tied> or 0.0",
    "w = <tieds>; <a> = np.where(w == 0, 0.0, np.sin(w))",
    "w = <tieds>; <a> = np.where(w != 1, w * WEIGHTS, WEIGHTS)",
    "w = <tieds>; <s> += w[w != 0] @ WEIGHTS[w != 0]",
    "w = <tieds>; <s> += np.sum(np.sin(w[np.nonzero(w)]))",
    "w = <tieds> * 1.0; <a>[w != 0] += w[w != 0]",
    "w = <tieds>\nif not np.all(w == 1):\n    <a> *= w",
    "for k in <tieds>:\n    if k == 0:\n        continue\n    <s> += np.sin(k)",
    "<s> += sum(np.sin(v) for v in <tieds> if v)",
]
SETTERS = [
    "<s> += lib.Spring().energy(<tied>, <tieds>)",
    "<s> += lib.SPRING.energy(<tied>, <tieds>)",
    "<s> += lib.configured(depth=<tied>, shift=<tied>)",
    "spring = lib.Spring(); spring.stiffness = <tied>; <s> += spring.stiffness",
    "k = <tied>\nif k != s:\n    s = k",
    "k = <tied>\nif table['u'] != k:\n    table['u'] = k\n<s> += table['u']",
    "w = <tieds>\nif (w != c).any():\n    c = w.copy()",
    "w = <tieds> * 1.0; c[c != w] = w[c != w]",
]
CACHES = [
    "<s> += lib.<cached>(<tieds>)",
    "<s> += lib.<cached>(<tieds>) * lib.<cached>(<vector>)",
    "for w in y:\n    <s> += lib.<cached>(w)",
    "<s> += lib.memoised(<tied>)",
    "<s> += lib.DISC.resized(<tied>).area",
    "disc = lib.Disc(<tied>); <s> += disc.area; <s> += disc.resized(<tied>).area",
    "seen = {}\nfor k in <tieds>:\n    if k not in seen:\n        seen[k] = np.sin(k + 0.3)\n"
    "    s = 0.5 * s + seen[k]",
]
SINGULARITIES = [
    "<s> += lib.growth(<tied>)",
    "<a> = lib.turned(<tieds>)",
    "<s> += lib.by_halving(<tied>)",
    "<s> += lib.by_newton(<tied>)",
    "<s> += lib.by_warm_start(<tied>)",
    "k = <tied>; <s> += np.sin(k) * np.exp(k) / k if k else 1.0",
    "k = <tied>\nif abs(k) < 1e-12:\n    s += 1.0\nelse:\n    s += np.expm1(k) / k",
    "w = <tieds>; <a> = np.where(w == 0, 1.0, np.expm1(w) / w)",
    "w = <tieds>; <a> = np.divide(np.expm1(w), w, out=np.ones(3), where=w != 0)",
    "w = <tieds>; c = np.ones(3); c[w != 0] = np.expm1(w[w != 0]) / w[w != 0]",
]
CANCELLING = [
    "<a> = lib.sigmoid(<tieds>)",
    "<s> += lib.softplus(<tied>)",
    "<s> += lib.huber(<tieds>)",
    "<s> += lib.log_sum_exp(<tieds>)",
    "<s> += np.linalg.norm(<tieds>) ** 2",
    "<s> += abs(<tied>) ** 2",
    "k = <tied>; <s> += max(k, 0.0) + min(k, 0.0)",
    "k = <tied>; h = <tied>; <s> += max(k, h) + min(k, h)",
    "k = <tied>; <s> += abs(k) if k >= 0 else -abs(k)",
    "k = <tied>\nif k > 0:\n    s += np.tanh(abs(k))\nelse:\n    s -= np.tanh(abs(k))",
    "w = <tieds>; <a> = np.sign(w) * np.tanh(np.abs(w))",
    "w = <tieds>; <a> = np.maximum(w, 0) - np.maximum(-w, 0)",
    "w = <tieds>; <a> = np.where(w > 0, w, 0.0) + np.minimum(w, 0)",
    "w = <tieds>; <s> += np.sum(w[w > 0]) + np.sum(w[w < 0])",
]
HARMLESS = [
    "<s> += lib.repulsion(lib.apart(<tieds>))",
    "<s> += lib.square_root(3 + np.sin(<tied>))",
    "<s> += lib.by_newton(<tied>, 2.5)",
    "<s> += lib.decayed(1 + 0.05 * np.tanh(<tied>))",
    "<s> += lib.blend([0.0, 1.0, 0.5], <tieds>)",
    "w = lib.apart(<tieds>); <a> = np.where(w == w.max(), np.sin(w), w)",
    "w = np.maximum(lib.apart(<tieds>) - 1.5, 0.0); <s> += w.sum() / np.count_nonzero(w != 0)",
    "w = lib.apart(<tieds>); gaps = w[:, None] - w; <s> += np.sum(gaps[gaps != 0] ** -2)",
    "w = <tieds>; <a> = np.where(w == w, np.sin(w), 0.0)",
    "w = np.cos(<tieds>) + 2\nif np.any(w == 0):\n    raise ValueError('zero')\n<a> = np.log(w)",
    "k = <tied>; <s> += k * k if k > 0 else 0.0",
    "k = <tied>; <s> += k if k >= 0 else np.expm1(k)",
    "<s> += np.sum(np.sqrt((2 + np.sin(<tied>)) * lib.SPREAD))",
]
STATE = [
    "<s> += SCALE * np.sin(<tied> + 0.3)",
    "<s> += lib.GRAVITY * np.sin(<tied>)",
    "<s> += lib.period(<tied>)",
    "<s> += lib.wave(<tied>)",
    "<s> += lib.penalty(<tieds>)",
    "<s> += lib.LAYER.response(<tied>)",
    "<s> += lib.Dense().response(<tied>)",
    "<s> += lib.Dense.gain * <tied>",
    "<s> += lib.OPTIONS['gain'] * <tied>",
    "<s> += <tied> * hasattr(lib.LAYER, 'bias')",
    "<s> += damp(<tieds> + 1.0)",
    "<a> = lib.Layer.activation(<tieds> + 0.3)",
    "<a> = np.cos(<tieds> + 0.3) ** lib.ORDER",
    "for i in range(lib.STEPS):\n    s = np.sin(s + <tied>)",
    "h = lib.GRAVITY; lib.GRAVITY = 5 + np.sin(<tied>); <s> += lib.period(0.3); lib.GRAVITY = h",
]
# What may happen between two calls, by a word in the program that it matters to.
CHANGES = {
    "SCALE": ["SCALE = -0.5", "SCALE = 2", "SCALE = np.float64(0.0)"],
    "WEIGHTS": ["WEIGHTS[1] = 0.2", "WEIGHTS = np.array([2, 1, -1])"],
    "GRAVITY": ["lib.GRAVITY = 1.62"],
    "period": ["lib.GRAVITY = 3.7", "lib.period = lib.wave"],
    "wave": [
        "lib.wave.__defaults__ = (1.1,)",
        "lib.wave.__kwdefaults__['height'] = 2.0",
        "lib.METHOD = 'tanh'",
    ],
    "penalty": ["lib.Layer.ridge = 3.0", "lib.Layer.ridge = 0.5"],
    "response": [
        "lib.Layer.response = lib.Layer.other_response",
        "lib.Dense.response = lib.Layer.other_response",
        "lib.LAYER.response = np.sin",
        "lib.Dense.gain = 2.0",
    ],
    "Dense.gain": ["lib.Layer.gain = 1.5", "lib.Dense.gain = -1.0"],
    "OPTIONS": ["lib.OPTIONS['gain'] = 2.0", "lib.OPTIONS = {'gain': -1}"],
    "bias": ["lib.Layer.bias = 0.0", "lib.LAYER.bias = 0.0"],
    "damp": ["damp.__defaults__ = (0.9,)"],
    "activation": ["lib.Layer.activation = np.sin"],
    "ORDER": ["lib.ORDER = 3", "lib.ORDER = 0"],
    "STEPS": ["lib.STEPS = 1", "lib.STEPS = 3"],
}
INTS = [
    "<a> = np.roll(<vector>, <int>(1))",
    "<a> = np.sin(<tieds> + 0.3) ** <counts>",
    "<s> += np.cos(<tied>) ** <int>(2)",
    "<a> = <pixels> ** (0.3 * np.sin(<tieds>))",
    "<a> = (<vector> - <pixels>) / 100",
    "<a> = <pixels> / (100 + np.sin(<tieds>))",
    "<a> = np.arctan2(30 * <tieds>, <pixels>)",
    "<a> = np.cross(<tieds>, <pixels>) / 100",
    "<a> = np.polyval(<pixels>, np.sin(<tieds>)) / 100",
    "<a> = np.polyval(np.array([20000, 3, 1], np.int16), np.sin(<tieds>)) / 1e4",
    "<a> = np.interp(0.5 + 0.4 * np.sin(<tieds>), [0, 1, 2], <pixels>) / 100",
    "<a> = scipy.special.jv(<counts>, 2 + np.sin(<tieds>))",
    "<a> = np.convolve(<tieds>, <pixels>, 'same') / 100",
    "<a> = <vector>[<counts>]",
    "<s> += np.average(<tieds>, weights=<pixels>)",
    "<s> += np.trapezoid(<tieds>, np.array([3, 120, 77], np.uint8)) / 100",
    "<s> += <tieds>[<int>(2)] * <int>(100) / 50",
    "for tick in <pixels>:\n    <s> += np.sin(<tied>) * (tick + tick) / 100",
    "tick = np.uint8(250)\nfor i in range(4):\n    tick += 3\n    <s> += <tied> * tick / 100",
]
_STEP = "    state = state + 0.3 * np.cos(<tied>) * np.array([state[1], -state[0]])\n"
ALIASES = [
    "state, trail = np.array([<tied>, 0.5]), []\nfor i in range(len(x)):\n"
    f"{_STEP}    trail.append(state)\nstate[<axis>] = <scalar>\n<s> += np.sum(np.sin(trail))",
    f"start = <tieds>[:2] + 0.5\nstate = start\nfor i in range(<passes>):\n{_STEP}"
    "state *= 3\n<s> += np.sin(start[0]) + state[1]",
    f"start = <tieds>[:2] + 0.5\nstate = start\nfor i in range(<passes>):\n{_STEP}"
    "start[0] = <scalar>\n<s> += np.sum(np.sin(state))",
    "state = before = np.array([<tied>, 0.5])\nfor i in range(<passes>):\n    before = state\n"
    f"{_STEP}before[1] += <scalar>\n<s> += state @ before",
    "w = <array>\nfor i in range(<passes>):\n    w = np.sin(w) + <vector>\nw[<index>] = <scalar>",
    "for i in range(<passes>):\n    a = np.array([a[1], a[2], <scalar>])\n    b = a\na *= 0.5",
    "for i in range(<passes>):\n    a, b = b, np.sin(a)\n<a>[<index>] += <scalar>",
    "for i in range(<passes>):\n    c = np.sin(c + <tieds>)\n    rows.append(c)\nc[0] = <scalar>\n"
    "<s> += np.sum(rows[-1])",
    "w = <a>.conj(); <a>[<index>] = <scalar>; <s> += np.sum(np.sin(w))",
]
KINDS = {
    "shortcuts": SHORTCUTS,
    "setters": SETTERS,
    "caches": CACHES,
    "singularities": SINGULARITIES,
    "cancelling": CANCELLING,
    "harmless": HARMLESS,
    "state": STATE,
    "ints": INTS,
    "aliases": ALIASES,
}

# Functions of `lib` that are not smooth. One is applied to the inputs and added to the result, so
# that nothing cancels it and rounding cannot move it.
KINKS = ["lasso", "length", "hinge", "peak", "larger", "upwind"]
JUMPS = ["bonus", "stairs"]
