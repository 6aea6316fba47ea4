@with_python_floats()
def garch_value_and_grad(params, returns):
    params_entries = floats.view(params)
    returns_entries = floats.view(returns)
    tape = []
    # workloads.py:229  mu, omega, alpha, beta = params
    mu, omega, alpha, beta = params_entries
    # workloads.py:230  n = len(returns)
    n = len(returns)
    # workloads.py:231  variance = np.empty(n)
    variance = np.empty(n)
    variance_entries = floats.view(variance)
    # workloads.py:232  variance[0] = omega / (1.0 - alpha - beta)
    tmp1 = 1.0 - alpha - beta
    tmp2 = omega / tmp1
    ties = 1 if tmp1 == 0 else 0
    variance[0] = tmp2
    # workloads.py:233  for t in range(1, n):
    for t in range(1, n):
        # workloads.py:234  variance[t] = omega + alpha * (returns[t - 1] - mu) ** 2 ...
        tmp3 = t - 1
        tmp4 = returns_entries[tmp3] - mu
        tmp5 = tmp4**2
        tmp6 = variance_entries[tmp3]
        variance_entries[t] = omega + alpha * tmp5 + beta * tmp6
        tape.append((tmp4, tmp5, tmp6))
    # workloads.py:237  nll += 0.5 * (np.log(variance[t]) + (returns[t] - mu) ** ...
    tmp7 = returns - mu
    tmp8 = tmp7**2 / variance
    nll = 0.5 * (np.log(variance) + tmp8)
    # workloads.py:236  for t in range(n):
    nll = nll.sum(axis=0)

    # reverse of workloads.py:237
    g1 = 0.5 / variance
    d_mu = -floats.of((2.0 * g1).dot(tmp7))
    d_variance = g1 - g1 * tmp8
    # reverse of workloads.py:233
    d_variance_entries = floats.view(d_variance)
    d_alpha = 0.0
    d_omega = 0.0
    d_beta = 0.0
    for t in reversed(range(1, n)):
        tmp4, tmp5, tmp6 = tape.pop()
        # reverse of workloads.py:234
        g2 = d_variance_entries[t]
        d_variance_entries[t] = 0.0
        d_beta += g2 * tmp6
        d_variance_entries[t - 1] += g2 * beta
        d_omega += g2
        d_alpha += g2 * tmp5
        g3 = 2.0 * (g2 * alpha)
        d_mu -= g3 * tmp4 if g3 else 0.0
    # reverse of workloads.py:232
    g4 = guarded_div(d_variance[0], tmp1)
    g5 = g4 * tmp2 if g4 else 0.0
    d_omega += g4
    d_beta += g5
    d_alpha += g5
    # reverse of workloads.py:229
    d_params = np.zeros(params.shape)
    d_params[3] = d_beta
    d_params[2] = d_alpha
    d_params[1] = d_omega
    d_params[0] = d_mu
    note_ties(ties)
    return np.float64(nll), (d_params,)
