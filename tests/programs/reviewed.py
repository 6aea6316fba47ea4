"""The programs whose gradients are golden files."""

from math import exp, sqrt

import numpy as np
from scipy import stats


def asian_call_monte_carlo(spot, vol, rate, maturity, strike=100.0, paths=200, fixings=12, seed=7):
    """Arithmetic-average call with antithetic paths."""
    rng = np.random.default_rng(seed)
    dt = maturity / fixings
    z = rng.standard_normal((paths // 2, fixings))
    z = np.vstack((z, -z))
    S = np.empty((paths, fixings + 1))
    S[:, 0] = spot
    for t in range(1, fixings + 1):
        S[:, t] = S[:, t - 1] * np.exp((rate - 0.5 * vol**2) * dt + vol * sqrt(dt) * z[:, t - 1])
    payoff = np.maximum(S[:, 1:].mean(axis=1) - strike, 0)
    return exp(-rate * maturity) * payoff.mean()


def cox_partial_likelihood(beta, X, time, event):
    """Proportional hazards with Efron's correction for tied event times."""
    order = np.argsort(time, kind="stable")
    X, time, event = X[order], time[order], event[order]
    score = X @ beta
    score -= score.max()
    risk = np.exp(score)
    at_risk = np.cumsum(risk[::-1])[::-1]
    loglik = 0
    for t in np.unique(time[event]):
        tied = np.flatnonzero((time == t) & event)
        first = np.searchsorted(time, t)
        loglik += score[tied].sum()
        for k in range(tied.size):
            loglik -= np.log(at_risk[first] - k / tied.size * risk[tied].sum())
    return -loglik / event.sum()


def hmm_forward(switch_logits, means, log_sd, obs):
    """Scaled forward algorithm, started from the stationary distribution."""
    m = len(means)
    Gamma = np.eye(m)
    Gamma[~np.eye(m, dtype=bool)] = np.exp(switch_logits)
    Gamma /= Gamma.sum(axis=1, keepdims=True)
    delta = np.linalg.solve((np.eye(m) - Gamma + 1).T, np.ones(m))
    emission = stats.norm.pdf(obs[:, None], loc=means, scale=np.exp(log_sd))
    alpha = np.empty((len(obs), m))
    scale = np.empty(len(obs))
    for t in range(len(obs)):
        prior = delta if t == 0 else alpha[t - 1] @ Gamma
        alpha[t] = prior * emission[t]
        scale[t] = alpha[t].sum()
        alpha[t] /= scale[t]
    return -np.log(scale).sum()


def sinkhorn_cost(source, target, weights, epsilon=1.0, max_iter=500, verbose=False):
    a = weights / weights.sum()
    b = np.ones(len(target)) / len(target)
    C = np.linalg.norm(source[:, None] - target[None], axis=2) ** 2
    K = np.exp(-C / epsilon)
    u = np.ones_like(a)
    for it in range(max_iter):
        v = b / (K.T @ u)
        u, u_prev = a / (K @ v), u
        if verbose and it % 10 == 0:
            print(f"iteration {it}: change {np.abs(u - u_prev).max():.2e}")
        if np.allclose(u, u_prev, rtol=1e-12, atol=0):
            break
    plan = np.diag(u) @ K @ np.diag(v)
    return np.trace(plan.T @ C)


def soft_minimum(*values, gamma):
    scaled = -np.array(values) / gamma
    top = scaled.max()
    return -gamma * (top + np.log(np.exp(scaled - top).sum()))


def soft_dtw(x, y, gamma, band=3):
    """Smoothed dynamic time warping distance inside a band around the diagonal."""
    n, m = len(x), len(y)
    cost = np.sum(x**2, 1)[:, None] - 2 * x @ y.T + np.sum(y**2, 1)
    R = np.full((n + 1, m + 1), np.inf)
    R[0, 0] = 0
    for i in range(1, n + 1):
        for j in range(max(1, i - band), min(m, i + band) + 1):
            best = soft_minimum(R[i - 1, j], R[i, j - 1], R[i - 1, j - 1], gamma=gamma)
            R[i, j] = cost[i - 1, j - 1] + best
    return R[-1, -1]


def pairwise_norm(x):
    if len(x) <= 2:
        return np.sqrt(np.sum(x**2))
    half = len(x) // 2
    return np.hypot(pairwise_norm(x[:half]), pairwise_norm(x[half:]))


def two_closest(points):
    distances = np.sqrt(np.sum(points**2, axis=1))
    near, next_ = sorted(distances)[:2]
    return np.log(near) + np.exp(-next_)
