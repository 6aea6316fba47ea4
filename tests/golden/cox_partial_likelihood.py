@with_python_floats()
def cox_partial_likelihood_grad(beta, X, time, event):
    tape = []
    tape_2 = []
    # reviewed.py:25  order = np.argsort(time, kind="stable")
    order = np.argsort(time, kind="stable")
    # reviewed.py:26  X, time, event = X[order], time[order], event[order]
    X = X[order]
    time = time[order]
    event = event[order]
    # reviewed.py:27  score = X @ beta
    score = X.dot(beta)
    score_shape = score.shape
    # reviewed.py:28  score -= score.max()
    score_saved = score.copy()
    largest_score = score.max()
    score -= largest_score
    # reviewed.py:29  risk = np.exp(score)
    risk = np.exp(score)
    # reviewed.py:30  at_risk = np.cumsum(risk[::-1])[::-1]
    at_risk = risk[::-1].cumsum()[::-1]
    # reviewed.py:32  for t in np.unique(time[event]):
    at_risk_entries = floats.view(at_risk)
    tmp1 = np.unique(time[event])
    tmp2 = len(tmp1)
    for k2 in range(tmp2):
        t = tmp1[k2]
        # reviewed.py:33  tied = np.flatnonzero((time == t) & event)
        tied = np.flatnonzero((time == t) & event)
        # reviewed.py:34  first = np.searchsorted(time, t)
        first = np.searchsorted(time, t)
        # reviewed.py:35  loglik += score[tied].sum()
        shape = score[tied].shape
        # reviewed.py:36  for k in range(tied.size):
        tmp3 = tied.size
        for k in range(tmp3):
            # reviewed.py:37  loglik -= np.log(at_risk[first] - k / tied.size * risk[tie ...
            tmp4 = k / tmp3
            tmp5 = at_risk_entries[first] - tmp4 * floats.of(risk[tied].sum())
            tape_2.append((tmp4, tmp5))
        tape.append((tied, first, shape, tmp3))

    # reverse of reviewed.py:38
    g1 = 1.0 / event.sum()
    d_loglik = -g1
    # reverse of reviewed.py:32
    d_score = np.zeros(score_shape)
    d_running_total = np.zeros(score_shape)
    d_risk = np.zeros(score_shape)
    for _ in range(tmp2):
        # reverse of reviewed.py:36
        tied, first, shape, tmp3 = tape.pop()
        for _ in range(tmp3):
            tmp4, tmp5 = tape_2.pop()
            # reverse of reviewed.py:37
            g2 = g1 / tmp5
            np.add.at(d_risk, tied, spread(-(g2 * tmp4), shape))
            d_running_total[::-1][first] += g2
        # reverse of reviewed.py:35
        np.add.at(d_score, tied, spread(d_loglik, shape))
    # reverse of reviewed.py:30
    d_risk[::-1] += d_running_total[::-1].cumsum()[::-1]
    # reverse of reviewed.py:29
    d_score += guarded_mul(d_risk, risk)
    # reverse of reviewed.py:28
    reached = score_saved == largest_score
    g3 = reached / np.maximum(reached.sum(axis=None, keepdims=False), 1).astype(np.float64)
    d_score += guarded_mul(g3, -d_score.sum())
    # reverse of reviewed.py:27
    d_beta = X.T.dot(d_score)
    return d_beta
