import gc

import numpy as np
import pytest
from checking import check
from numpy.testing import assert_allclose
from samples import normal, uniform

import s2s

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")

DATA = pd.DataFrame(
    {
        "x": normal(6),
        "z": uniform(1, 2, 6),
        "y": [0.4, -1.0, 1.3, 0.8, -0.2, 2.1],
        "n": [1, 2, 3, 1, 2, 0],
        "g": list("babcab"),
    },
    index=[3, 1, 4, 10, 5, 9],
)
X, Y, GAPS = DATA[["x", "z", "n"]], DATA.y, DATA.y.where(DATA.y > 0)
OTHER = pd.Series(normal(4), index=[9, 4, 3, 77])
KINDS = pd.Categorical(DATA.g, list("adcb"))
W = np.array([0.3, -0.7, 1.1])
SECOND = np.timedelta64(10**9, "ns")


def with_columns(w):
    table = DATA.copy()
    table["p"] = w[0] * table.x + w[1]
    table["q"] = w[2]
    table.loc[table.x > 0, "y"] = w[0]
    table["p"] *= table.q
    table.loc[4, "p"] = 0.0
    return table.drop(columns="g")


def with_items(w):
    series = DATA.z * w[1]
    before = series[:]
    series[Y > 1] = w[2]
    series.iloc[0] = w[0]
    series += OTHER * w[0]
    series.fillna(w[1], inplace=True)
    return series, before


def accumulated(w):
    total = array = w[0] * np.ones(6)
    total += DATA.x * w[1]  # NumPy writes to the array, and pandas makes a Series of it
    return total.std(), array


def by_rows(w):
    table = DATA.assign(p=lambda d: d.x * w[0])
    return (
        sum(row.p * row.z for row in table.itertuples()),
        sum(row["p"] ** 2 for _, row in table.iterrows()),
        sum(label * value for label, value in table.p.items()),
        sum((part.p**2).mean() for _, part in table.groupby("g")),
    )


def grouped(w, **options):
    return DATA.assign(p=X @ w).groupby("g", **options)


def from_labels(w):
    decay = np.exp(-(w[0] * DATA.index)) + w[1]
    table = DATA.assign(p=decay)
    table["q"] = abs(decay - 1) * DATA.x
    return (
        table.p,
        table.q,
        Y * decay,
        decay.to_numpy(),
        decay.values,
        np.sum(decay),
        decay[1:],
        decay[2],
    )


CASES = {
    "arithmetic on labels": from_labels,
    "arithmetic": lambda w: (
        w[0] + w[1] * DATA["x"] - Y,
        2 ** (X @ w),
        X.values @ w / Y,
        -abs(X * w),
    ),
    "products": lambda w: (w @ X.cov() @ w, X.dot(pd.Series(w, ["n", "x", "z"])), Y @ (X - w)),
    "ufuncs": lambda w: (np.exp(Y * w[0]), np.maximum(Y, w[0]), np.hypot(OTHER * w[1], Y)),
    "alignment": lambda w: (
        w[0] * Y * OTHER,
        (w[0] * Y).add(OTHER * w[1], fill_value=w[2]),
        X.mul(OTHER * w[0], axis=0) - pd.Series(w, ["n", "x", "other"]),
    ),
    "missing values": lambda w: [
        getattr(GAPS * w[0], n)() for n in ("sum", "mean", "std", "cumsum")
    ],
    "statistics": lambda w: (np.std(X @ w), (X @ w).sem(), (X * w).max(axis=1), (X * w).median()),
    "pairs": lambda w: ((X @ w).corr(GAPS), (X * w).cov(), (X @ w).quantile([0.3, 0.5])),
    "series": lambda w: ((X @ w).cummax(), (X * w).diff(), (X @ w).pct_change(2), Y.clip(w[0], 1)),
    "windows": lambda w: (
        (X * w).rolling(3, center=True).std(),
        (GAPS * w[0]).rolling(2, min_periods=1).mean(),
        (GAPS * w[0]).expanding().mean(),
        (GAPS * w[1]).ewm(span=3).mean(),
        Y.ewm(alpha=w[0], adjust=False).mean(),
    ),
    "groups": lambda w: (
        grouped(w, sort=False)["p"].mean(),
        grouped(w, as_index=False)[["p", "x"]].max().p,
        grouped(w).p.transform("sum"),
        grouped(w).p.cumsum(),
        grouped(w).p.diff(),
        (X @ w).groupby(KINDS, observed=False).sum(),
    ),
    "several statistics": lambda w: (
        grouped(w).agg({"p": ["sum", "count"], "x": "mean"}),
        grouped(w, as_index=False).agg(low=("p", "min")).low,
        grouped(w)[["z", "p"]].agg(["mean", "max"]),
        grouped(w).p.agg(["mean", lambda p: p @ p]),
    ),
    "objects": lambda w: pd.Series([w[0], 1, w[1] ** 2], dtype=object).sum(),
    "group functions": lambda w: (
        DATA.groupby("g").apply(lambda part: (part.x * w[ord(part.name) % 3]).sum()),
        grouped(w).p.transform(lambda p: p / p.sum() * p),
        grouped(w).p.agg(lambda p: p @ p),
    ),
    "selection": lambda w: (
        w[DATA.n % 3] * Y,
        (X @ w)[lambda s: s > 0],
        (X * w).loc[[4, 3], "z"],
        (X @ w).iloc[1] * (X @ w)[10],
        (X @ w).where(Y > 0, w[2]),
        (X @ w).sort_values().head(2),
    ),
    "construction": lambda w: (
        pd.DataFrame({"a": w, "b": [w[0], 1, 2]}).T,
        pd.concat([X @ w, OTHER * w[0]], axis=1),
        DATA.merge(pd.DataFrame({"g": list("abc"), "e": w}), on="g").e,
        DATA.g.map({"a": w[0], "b": w[1], "c": 1.0}),
    ),
    "functions": lambda w: (Y.apply(lambda y: y * w[0]), X.apply(lambda r: r.x * w[1], axis=1)),
    "as arrays": lambda w: (np.linalg.norm(X @ w - Y), np.polyval(w, Y), np.array(X * w)),
    "numpy functions": lambda w: (np.dot(X, w), np.where(Y > 0, X @ w, w[0]), np.diff(X @ w)),
    "columns": with_columns,
    "items": with_items,
    "array updated": accumulated,
    "rows": by_rows,
}


def as_arrays(case):
    return lambda w: [np.nan_to_num(np.asarray(part)) for part in tuple_of(case(w))]


def tuple_of(results):
    return results if isinstance(results, tuple | list) else (results,)


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    second = name in ("alignment", "groups", "items")
    check(as_arrays(CASES[name]), W, second=second, switches=())


def test_alignment_does_not_rest_on_the_values():
    def loss(w):
        return ((w[0] * Y) + (w[1] * OTHER)).sum()

    shared = [3, 4, 9]
    assert_allclose(s2s.grad(loss)(np.zeros(2)), [Y[shared].sum(), OTHER[shared].sum()])


def test_value_that_equals_its_number():
    gradient = s2s.grad(lambda w: pd.Series(w).astype("float32").shift().sum())
    assert_allclose(gradient(np.array([0.5 + 1e-12, 1.5, 2.5])), [1, 1, 0])


@pytest.mark.parametrize("varies", [True, False])
def test_a_write_reaches_the_array_behind_a_table(varies):
    def f(w):
        y = np.outer(w if varies else W, W)
        table = pd.DataFrame(y, copy=False)
        table.iloc[0, 0] = w[1] ** 2
        table.loc[1, 2] = w[2]
        return y

    check(f, W, second=False, switches=())


def test_clipping_in_place_reaches_the_array_behind_a_series():
    def f(w):
        y = 2 * w
        series = pd.Series(y, copy=False)
        series.clip(-5, w[2], inplace=True)
        return y, series.to_numpy()

    gc.disable()  # or a collection may happen to free what the compiler has left behind
    try:
        check(f, W, second=False, switches=())
    finally:
        gc.enable()


def test_the_callers_table_gets_its_column():
    def loss(w, table):
        table["fit"] = w * table.x
        return ((table.fit - table.y) ** 2).sum()

    table = DATA.copy()
    for w in (0.5, 2.0):
        assert_allclose(s2s.grad(loss)(w, table), 2 * (w * DATA.x - Y) @ DATA.x)
        assert_allclose(table.fit, w * DATA.x)


@pytest.mark.parametrize(
    "loss",
    [
        lambda w: DATA.assign(p=X @ w).set_index(["g", "p"]).reset_index().p.sum(),
        lambda w: Y.groupby(X @ w).sum().reset_index()["index"].sum(),
        lambda w: Y.set_axis(w[0] * Y.index).reset_index()["index"].sum(),
        lambda w: pd.Series(Y.values, w[0] * Y.index).reset_index()["index"].sum(),
        lambda w: (X @ w).astype("Float64").sum(),
        lambda w: pd.to_timedelta(w, unit="s").total_seconds().to_numpy().sum(),
        lambda w: pd.to_datetime(w[0], unit="s").timestamp(),
        lambda w: (SECOND * w[0]) / SECOND,
        lambda w: (1e9 * w).astype("m8[ns]").sum() / SECOND,
        lambda w: (X @ w).astype(str).astype(float).sum(),
        lambda w: (pd.Series(w, [1, 1, 2]) * pd.Series(w, [2, 1, 1])).sum(),
        lambda w: (DATA[["x"]].assign(gaps=GAPS) * w[0]).cov().sum().sum(),
    ],
)
def test_refusal(loss):
    with pytest.raises(s2s.UnsupportedError, match="test_pandas.py"):
        s2s.grad(loss)(W)


DAYS = pd.to_datetime([f"2021-03-{day:02}" for day in (5, 1, 19, 2, 8, 6)])


def by_period(w):
    table = DATA.assign(p=X @ w, day=DAYS)
    periods = table.groupby(pd.Grouper(key="day", freq="4D"))
    by_index = table.set_index("day").p.groupby(pd.Grouper(freq="4D"))
    by_key = table.groupby(pd.Grouper(key="g", sort=True))
    return periods.p.sum(), periods.p.transform("mean"), by_index.cumsum(), by_key.p.mean()


def masked(w):
    series, out = (X @ w) * DATA.n, np.ones(6)
    ratio = np.divide(w[0], series, out=out, where=series != 0)
    np.multiply(series, w[1], out=series)
    return ratio, out, series


def crossed_bounds(w):
    small = X @ w * 1e-9
    return 1e9 * small.clip(2e-9 * w[2], 1e-9 * w[0]), 1e9 * small.clip(1e-9 * Y, 1e-9 * w[0])


def with_options(w):
    series = X @ w
    daily = pd.Series(series.to_numpy(), pd.date_range("2021-03-01", periods=6))
    return (
        daily.pct_change(freq="2D")[2:],
        1e18 * (1e-9 * series).groupby(DATA.n % 2).transform("var", 0),
        series.mul(Y, level=None),
        series.agg("mean", 0),
        (X * w).agg("sum", 1),
        (series - series.mean()).groupby(np.zeros(6)).sum() + w[0],
        series.where(DATA.n != 3, np.inf).ewm(com=2).mean(),
    )


@pytest.mark.parametrize("f", [by_period, masked, crossed_bounds, with_options])
def test_options(f):
    check(lambda w: [np.asarray(part) for part in f(w)], W, second=False, switches=())


@pytest.mark.parametrize("sort", [False, True])
def test_keys_of_a_grouper_that_vary(sort):
    def loss(w):
        groups = DATA.assign(p=X @ w).groupby(pd.Grouper(key="p", sort=sort))
        return groups.y.sum().reset_index().p.sum()

    with pytest.raises(s2s.UnsupportedError):
        s2s.grad(loss)(W)


def test_an_index_of_varying_floats_finds_its_neighbours():
    def f(w):
        nearest = pd.Index([-1.0, 0.0, 1.0]).get_indexer(pd.Index([w[0], w[2]]), method="nearest")
        return pd.Index([w[0], w[1]]).to_numpy() * nearest

    check(f, W, second=False, switches=())


@pytest.mark.parametrize(
    "by_time",
    [
        lambda table: table.groupby("t").sum().w,
        lambda table: table.set_index("t").sort_index().w.groupby(level=0).sum(),
        lambda table: table.set_index(["t", "k"]).w.groupby(level="t").sum(),
        lambda table: pd.Series(table.w.values, table.t).groupby(level=0).sum(),
    ],
)
def test_constant_floats_beside_varying_ones_serve_as_labels(by_time):
    def loss(w):
        sums = by_time(pd.DataFrame({"t": [2.5, 1.5, 2.5], "w": w, "v": 2 * w, "k": [1, 2, 3]}))
        return np.sum(sums.to_numpy() ** 2 * sums.index.to_numpy())

    w = np.array([1.0, 2.0, 4.0])
    assert_allclose(s2s.grad(loss)(w), [25.0, 6.0, 25.0])
    assert_allclose(s2s.jvp(loss, (w,), (np.ones(3),))[1], 56.0)


def test_eval_and_query_find_the_variables_of_their_caller():
    def loss(a):
        cut = 0.5
        table = pd.DataFrame({"t": [1.0, 2.0, 3.0]}).assign(u=np.sin(a) * a)
        cut = cut + 1  # noqa: F841
        scaled = table.query("t > @cut").eval("t * @a + 0 * u")  # noqa: F841
        return pd.eval("scaled * scaled").sum()

    assert_allclose(s2s.grad(loss)(2.0), 52.0)
