# `two_closest_grad` makes dynamic calls, because a size or an option is known only at run time (tests/programs/reviewed.py:104).


def two_closest(points):
    # compiled: two_closest_line_103
    distances = np.sqrt(np.sum(points**2, axis=1))
    # one operation at a time, because a size or an option is known only at run time
    near, next_ = sorted(distances)[:2]
    # compiled: two_closest_line_105
    return np.log(near) + np.exp(-next_)


def two_closest_line_103_forward(points):
    # reviewed.py:103  distances = np.sqrt(np.sum(points**2, axis=1))
    points_saved = np.copy(points)
    total = (points**2).sum(axis=1)
    distances = np.sqrt(total)
    ties = int(np.count_nonzero(total == 0))
    distances_saved = distances.copy()
    note_ties(ties)
    return ((True, distances), (False, None)), (distances,), (distances_saved, points_saved)


def two_closest_line_103_backward(distances, points, d_distances, d_points):
    # reverse of reviewed.py:103
    g1 = guarded_mul(2.0 * guarded_div(0.5 * d_distances, distances)[:, None], points)
    d_points += g1
    return ()


def two_closest_line_105_forward(near, next_):
    # reviewed.py:105  return np.log(near) + np.exp(-next_)
    ties = 1 if near == 0 else 0
    exp = np.exp(-next_)
    t1 = np.log(near) + exp
    note_ties(ties)
    return ((True, t1),), (t1,), (exp, near)


def two_closest_line_105_backward(exp, near, d_log_near):
    # reverse of reviewed.py:105
    d_next_ = -absorbing_mul(d_log_near, exp)
    d_near = guarded_div(d_log_near, near)
    return d_near, d_next_
