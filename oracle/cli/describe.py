"""The command `describe`."""

import sys
from argparse import Namespace
from functools import partial

from .. import project
from ..adapters import resolve, with_ops_of
from ..describing import plot
from ..describing.api import described, measure_in_worker, one_for_each_pair
from ..isolation.workers import Task, Workers
from ..report import live
from ..search import Options, Request, choose_seed
from .ops import named
from .output import writable, write_json


def describe(a: Namespace) -> int:
    json_path, plot_path = writable(a.json), writable(a.plot)
    figure = plot_path and plot.new_figure(plot_path)
    ops, options = named(a.ops), Options(choose_seed(a.seed))
    request = with_ops_of(a.target, partial(Request.of, ops, a.dtypes))
    load = partial(
        resolve,
        a.target,
        settings=a.settings,
        ops=ops,
        cwd=options.cwd,
        project=project.find(options.cwd),
    )
    behaviours = []
    with Workers(load, a.jobs, a.timeout) as workers:
        name, checks = workers.list_checks(request)
        checks = one_for_each_pair(checks)
        with live.progress(len(checks)) as show:
            for behaviour in workers.run(map(Task, checks), options, measure_in_worker):
                if behaviour is not None:
                    behaviours.append(behaviour)
                if sys.stdout.isatty():  # a description is often piped to a file
                    show(None, behaviour is not None)
    behaviours.sort(key=lambda behaviour: checks.index(behaviour.check))
    description = described(name, options.seed, behaviours)
    print(description, flush=True)
    if json_path:
        write_json(json_path, description.to_json())
    if plot_path:
        plot.draw(description, figure, plot_path)
    return 0
