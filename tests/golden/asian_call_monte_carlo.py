def asian_call_monte_carlo_grad(spot, vol, rate, maturity):
    tape = []
    # reviewed.py:11  rng = np.random.default_rng(seed)
    rng = np.random.default_rng(7)
    # reviewed.py:12  dt = maturity / fixings
    dt = maturity / 12
    # reviewed.py:13  z = rng.standard_normal((paths // 2, fixings))
    z = rng.standard_normal((100, 12))
    # reviewed.py:14  z = np.vstack((z, -z))
    z = np.concatenate([z, -z], 0)
    # reviewed.py:15  S = np.empty((paths, fixings + 1))
    S = np.empty((200, 13))
    # reviewed.py:16  S[:, 0] = spot
    S[:, 0] = spot
    # reviewed.py:18  S[:, t] = S[:, t - 1] * np.exp((rate - 0.5 * vol**2) * dt  ...
    tmp1 = rate - 0.5 * vol**2
    tmp2 = tmp1 * dt
    sqrt_dt = math.sqrt(dt)
    ties = 1 if dt == 0 else 0
    # reviewed.py:17  for t in range(1, fixings + 1):
    tmp3 = vol * sqrt_dt
    for t in range(1, 13):
        # reviewed.py:18
        tmp4 = t - 1
        tmp5 = S[:, tmp4]
        exp = np.exp(tmp2 + tmp3 * z[:, tmp4])
        saved = tmp5.copy()
        S[:, t] = tmp5 * exp
        tape.append((exp, saved))
    # reviewed.py:19  payoff = np.maximum(S[:, 1:].mean(axis=1) - strike, 0)
    tmp6 = S[:, 1:].mean(axis=1) - 100.0
    payoff = np.maximum(tmp6, 0)
    # reviewed.py:20  return exp(-rate * maturity) * payoff.mean()
    tmp7 = -rate
    exp_2 = math.exp(tmp7 * maturity)

    # reverse of reviewed.py:20
    g1 = payoff.sum() / payoff.size * exp_2
    # reverse of reviewed.py:19
    g2 = guarded_mul((tmp6 > 0) + np.float64(0.5) * (tmp6 == 0), exp_2 / 200)[:, None]
    d_S = np.zeros((200, 13))
    d_S[:, 1:] = g2 / 12
    # reverse of reviewed.py:17
    g4 = 0.0
    g3 = 0.0
    for t in reversed(range(1, 13)):
        exp, saved = tape.pop()
        g5 = t - 1
        # reverse of reviewed.py:18
        g6 = d_S[:, t].copy()
        d_S[:, t] = 0.0
        d_exp = guarded_mul(g6, saved)
        d_S[:, g5] += guarded_mul(g6, exp)
        g7 = absorbing_mul(d_exp, exp)
        g3 += g7.sum()
        g4 += guarded_mul(g7, z[:, g5]).sum()
    g8 = guarded_div(0.5 * (g4 * vol if g4 else 0.0), sqrt_dt)
    g9 = g3 * dt if g3 else 0.0
    d_dt = g8 + (g3 * tmp1 if g3 else 0.0)
    d_rate = g9 - g1 * maturity
    d_vol = (g4 * sqrt_dt if g4 else 0.0) - (g9 * vol if g9 else 0.0)
    # reverse of reviewed.py:16
    d_spot = d_S[:, 0].sum()
    # reverse of reviewed.py:12
    d_maturity = g1 * tmp7 + 0.08333333333333333 * d_dt
    note_ties(ties)
    return d_spot, d_vol, d_rate, d_maturity
