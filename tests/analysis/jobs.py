"""Made-up datasets of a periodic task, and the response times that go into them."""

import numpy as np
import xarray as xr

MS = 1e6


def responses(seed, rounds=20, jobs=50, *, noise=0.02, drift=0.01, likeness=0.0, slow=0.0, bursts=0.0):
    """About 1 ms each, as a row for each round.

    `drift` is the scatter of whole rounds, and `likeness` the correlation of each with the next. A share
    `slow` of the jobs takes four times as long, and a share `bursts` of the rounds has five slow jobs.
    """
    random = np.random.default_rng(seed)
    levels = random.normal(0, drift, rounds)
    for number in range(1, rounds) if likeness else ():
        levels[number] = likeness * levels[number - 1] + np.sqrt(1 - likeness**2) * levels[number]
    times = MS * np.exp(levels[:, None] + random.normal(0, noise, (rounds, jobs)))
    times *= np.where(random.random(times.shape) < slow, 4, 1)
    in_a_burst = (random.random((rounds, 1)) < bursts) & (np.arange(jobs) < 5)
    return times * np.where(in_a_burst, random.uniform(2, 5, times.shape), 1)


def every_tenth_slower(times):
    return times * np.where(np.arange(times.shape[1]) % 10 == 9, 4, 1)


def task(*points, run="0", deadline=10 * MS, along="stressors", labels=None, **attrs):
    """Each point has a row of response times for each round, with NaN for a release that was skipped."""
    times = np.array([each.ravel() for each in points])
    dimensions, (rounds, jobs) = (along, "sample"), points[0].shape
    data = {
        "response": (dimensions, times, {"units": "ns"}),
        "flags": (dimensions, np.zeros(times.shape, np.uint8)),
        "activity": (along, ["task"] * len(points)),
        "failure": (along, [""] * len(points)),
        "visit_ids": (along, [f"{run}-{index}" for index in range(len(points))]),
    }
    if deadline:
        data["deadline_met"] = (dimensions, (times <= deadline).astype(float))
    coordinates = {along: labels or range(len(points)), "round": ("sample", np.repeat(range(rounds), jobs))}
    coordinates |= {"observed_deadline": deadline} if deadline else {}
    return xr.Dataset(data, coordinates, {"experiment": "e", "platform": "board", **attrs})
