def source_of(d, args, kwargs):
    v, _ = d._find(args, kwargs)
    return v.code.compiled.text if v.code else f"DYNAMIC {v.failure.reason} {v.failure.position}"
