def hmm_forward_grad(switch_logits, means, log_sd, obs):
    tape = []
    tape_2 = []
    # reviewed.py:43  m = len(means)
    m = len(means)
    # reviewed.py:44  Gamma = np.eye(m)
    Gamma = np.eye(m)
    Gamma_shape = Gamma.shape
    # reviewed.py:45  Gamma[~np.eye(m, dtype=bool)] = np.exp(switch_logits)
    exp_switch_logits = np.exp(switch_logits)
    tmp1 = ~np.eye(m, dtype=bool)
    Gamma[tmp1] = exp_switch_logits
    # reviewed.py:46  Gamma /= Gamma.sum(axis=1, keepdims=True)
    total_Gamma = Gamma.sum(axis=1, keepdims=True)
    tmp2 = Gamma / total_Gamma
    Gamma[...] = tmp2
    # reviewed.py:47  delta = np.linalg.solve((np.eye(m) - Gamma + 1).T, np.ones(m))
    transposed = np.eye(m) - Gamma + 1
    delta = np.linalg.solve(transposed.T, np.ones(m))
    # reviewed.py:48  emission = stats.norm.pdf(obs[:, None], loc=means, scale=n ...
    exp_log_sd = np.exp(log_sd)
    scale_2 = nan_unless(exp_log_sd > 0, exp_log_sd)
    z = (obs[:, None] - means) / scale_2
    ties = int(np.count_nonzero(scale_2 == 0))
    # _continuous_distns.py:425  return _norm_pdf(x)
    exp = np.exp(-0.5 * z**2)
    # reviewed.py:48
    emission = exp / 2.5066282746310002 / scale_2
    ties += ties
    emission_shape = emission.shape
    # reviewed.py:49  alpha = np.empty((len(obs), m))
    tmp3 = len(obs)
    alpha = np.empty((tmp3, m))
    # reviewed.py:50  scale = np.empty(len(obs))
    scale = np.empty(tmp3)
    # reviewed.py:51  for t in range(len(obs)):
    ties_2 = 0
    for t in range(tmp3):
        # reviewed.py:52  prior = delta if t == 0 else alpha[t - 1] @ Gamma
        tmp4 = t == 0
        if tmp4:
            prior = delta
        else:
            tmp5 = alpha[t - 1]
            prior = tmp5.dot(Gamma)
            tape_2.append(tmp5.copy())
        # reviewed.py:53  alpha[t] = prior * emission[t]
        alpha[t] = prior * emission[t]
        # reviewed.py:54  scale[t] = alpha[t].sum()
        tmp6 = alpha[t]
        scale[t] = tmp6.sum()
        # reviewed.py:55  alpha[t] /= scale[t]
        tmp7 = scale[t]
        tmp8 = tmp6 / tmp7
        if tmp7 == 0:
            ties_2 = ties_2 + 1
        tmp6[...] = tmp8
        tape.append((tmp4, prior, tmp7, tmp8))

    # reverse of reviewed.py:56
    d_scale = -1.0 / scale
    # reverse of reviewed.py:51
    d_delta = np.zeros(means.shape)
    d_alpha = np.zeros(emission_shape)
    d_Gamma = np.zeros(Gamma_shape)
    d_emission = np.zeros(emission_shape)
    for t in reversed(range(tmp3)):
        tmp4, prior, tmp7, tmp8 = tape.pop()
        # reverse of reviewed.py:55
        g1 = d_alpha[t]
        g2 = g1[...].copy()
        g1[...] = 0.0
        g3 = guarded_div(g2, tmp7)
        g4 = guarded_mul(g3, tmp8).sum()
        d_alpha[t] += g3
        d_scale[t] -= g4
        # reverse of reviewed.py:54
        d_total = d_scale[t]
        d_scale[t] = 0.0
        d_alpha[t] += d_total
        # reverse of reviewed.py:53
        g5 = g1.copy()
        d_alpha[t] = 0.0
        d_prior = guarded_mul(g5, emission[t])
        d_emission[t] += guarded_mul(g5, prior)
        # reverse of reviewed.py:52
        if tmp4:
            d_delta += d_prior
        else:
            saved = tape_2.pop()
            g6 = saved[:, None] * d_prior[..., None, :]
            d_alpha[t - 1] += Gamma.dot(d_prior)
            d_Gamma += g6
    # reverse of reviewed.py:48
    d_value = guarded_div(d_emission, scale_2)
    g7 = guarded_mul(d_value, emission).sum(axis=0)
    # reverse of _continuous_distns.py:425
    g8 = guarded_mul(guarded_mul(0.3989422804014327 * d_value, exp), z)
    # reverse of reviewed.py:48
    g9 = guarded_div(g8, scale_2)
    d_means = g9.sum(axis=0)
    d_log_sd = absorbing_mul(guarded_mul(g9, z).sum(axis=0) - g7, exp_log_sd)
    # reverse of reviewed.py:47
    g10 = -(-(np.linalg.solve(transposed, d_delta)[:, None] * delta)).T
    d_Gamma += g10
    # reverse of reviewed.py:46
    g11 = d_Gamma / total_Gamma
    d_Gamma = g11 - (g11 * tmp2).sum(axis=1, keepdims=True)
    # reverse of reviewed.py:45
    d_switch_logits = d_Gamma[tmp1] * exp_switch_logits
    note_ties(ties, ties_2)
    return d_switch_logits, d_means, d_log_sd
