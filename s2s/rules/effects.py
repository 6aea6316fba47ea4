"""What the functions of some well-known packages do to the world outside the program."""

import warnings

import numpy as np

SETTINGS = (np.errstate, warnings.catch_warnings)
"""Context managers that only change a setting for a while, and let every exception through."""

OBSERVERS = (
    "matplotlib",
    "tqdm",
    "logging",
    "warnings",
    "json",
    "pickle",
    "pprint",
    "rich",
    "csv",
    "traceback",
)
"""Libraries that read their arguments and never write to them."""
SHOWING = (
    *("matplotlib", "plotly", "IPython", "tqdm", "rich", "logging", "pprint"),
    *(
        "subprocess",
        "shutil",
        "smtplib",
        "tempfile",
        "shelve",
        "dbm",
        "wandb",
        "mlflow",
        "tensorboard",
        "tensorboardX",
    ),
)
"""Packages whose calls show or send something."""
ASKING = {
    "logging": "getLogger getChild getEffectiveLevel getLevelName isEnabledFor hasHandlers".split(),
    "shutil": ["get_terminal_size", "which"],
    "tempfile": ["gettempdir"],
    "matplotlib": ["get_backend", "is_interactive"],
    "IPython": ["get_ipython"],
}
"""Their functions that only answer a question, on which a program may branch."""
_FILES = "write writelines write_text write_bytes flush truncate touch tofile dump"
WRITERS = {
    **dict.fromkeys(
        ("os", "posix", "nt", "pathlib"),
        f"{_FILES} mkdir makedirs remove unlink rename replace rmdir system".split(),
    ),
    **dict.fromkeys(
        ("numpy", "scipy", "pandas", "xarray", "json", "pickle", "joblib", "io", "csv"),
        f"{_FILES} save savez savez_compressed savetxt savemat writerow writerows to_csv to_pickle "
        "to_parquet to_json to_excel to_hdf to_netcdf to_sql".split(),
    ),
    **dict.fromkeys(
        ("sqlite3", "socket", "queue", "requests"),
        "execute executemany commit send sendall post put put_nowait".split(),
    ),
    "warnings": ["warn", "warn_explicit", "showwarning"],
}
"""For each package, the functions that write to a file, a terminal, a socket or a queue."""
TAKING = ("__next__", "send", "get_nowait", "recv", "spawn", "fetchone")
"""The methods by which an object gives up something that cannot be put back."""
HANDING_OFF = (
    "threading.Thread.start",
    "multiprocessing.",
    "concurrent.futures.process.ProcessPoolExecutor.",
    "joblib.externals.loky.",
    "distributed.",
)
"""How the names start of functions that send their arguments to another thread or process."""
PROGRESS_BARS = {"tqdm": ("tqdm", "trange"), "rich": ("track",)}
"""The functions that wrap the items of a loop."""
