def sinkhorn_cost_grad(source, target, weights):
    tape = []
    # reviewed.py:60  a = weights / weights.sum()
    a = weights / weights.sum()
    # reviewed.py:61  b = np.ones(len(target)) / len(target)
    t1 = len(target)
    b = np.ones(t1) / t1
    # reviewed.py:62  C = np.linalg.norm(source[:, None] - target[None], axis=2) ...
    t2 = source[:, None] - target[None]
    norm = np.linalg.norm(t2, axis=2)
    C = norm**2
    # reviewed.py:63  K = np.exp(-C / epsilon)
    K = np.exp(-C)
    # reviewed.py:64  u = np.ones_like(a)
    u = np.ones_like(a)
    # reviewed.py:65  for it in range(max_iter):
    v = np.zeros((0,))
    transposed_K = K.T
    more = True
    has_v = False
    passes = 0
    ties = 0
    for _ in range(500):
        # reviewed.py:66  v = b / (K.T @ u)
        t3 = transposed_K.dot(u)
        v2 = b / t3
        # reviewed.py:67  u, u_prev = a / (K @ v), u
        t4 = K.dot(v2)
        u2 = a / t4
        # reviewed.py:70  if np.allclose(u, u_prev, rtol=1e-12, atol=0):
        t5 = np.allclose(u2, u, rtol=1e-12, atol=0)
        if t5:
            ties = ties + 1
        going = not t5
        passes += 1
        tape.append((u, v.shape, t3, v2, t4, u2))
        more, v, u = going, v2, u2
        has_v = True
        if not more:
            break
    # reviewed.py:72  plan = np.diag(u) @ K @ np.diag(v)
    t6 = np.diag(u)
    t7 = t6.dot(K)
    if not has_v:
        raise UnboundLocalError("cannot access local variable 'v': it has no value")
    t8 = np.diag(v)
    plan = t7.dot(t8)

    # reverse of reviewed.py:73
    diagonal = np.eye(plan.T.dot(C).shape[0], t1, 0, bool)
    d_a = np.where(diagonal, 1.0, 0.0)
    g1 = plan.dot(d_a)
    d_plan = d_a.dot(C.T).T
    # reverse of reviewed.py:72
    g2 = d_plan.dot(t8.T)
    d_v = np.diagonal(t7.T.dot(d_plan), 0).copy()
    d_K = t6.T.dot(g2)
    d_u = np.diagonal(g2.dot(transposed_K), 0).copy()
    # reverse of reviewed.py:65
    for _ in range(passes):
        u, v_shape, t3, v2, t4, u2 = tape.pop()
        # reverse of reviewed.py:67
        g3 = -(d_u / t4 * u2)
        g4 = transposed_K.dot(g3)
        d_K += g3[..., None] * v2
        d_v = d_v + g4
        # reverse of reviewed.py:66
        g5 = -(d_v / t3 * v2)
        d_u = K.dot(g5)
        d_K.T[...] += g5[..., None] * u
        d_v = np.zeros(v_shape)
    # reverse of reviewed.py:63
    d_C = g1 - d_K * K
    # reverse of reviewed.py:62
    g6 = guarded_mul(guarded_div(2.0 * d_C * norm, norm + (norm == 0))[:, :, None], t2)
    d_source = np.zeros(source.shape)
    d_source[:, None] = g6.sum(axis=1, keepdims=True)
    note_ties(ties)
    return d_source
