"""The command `describe`."""

from argparse import Namespace
from functools import partial

from ..adapters import resolve, with_ops_of
from ..describing import plot
from ..describing.api import described, measure_in_worker, one_for_each_pair
from ..isolation.workers import Task, Workers
from ..report import terminal
from ..search import Options, Request, choose_seed
from .ops import named
from .output import writable, write_json


def describe(a: Namespace) -> int:
    json_path, plot_path = writable(a.json), writable(a.plot)
    figure = plot_path and plot.new_figure(plot_path)
    ops, options = named(a.ops), Options(choose_seed(a.seed))
    request = with_ops_of(a.target, partial(Request.of, ops, a.dtypes))
    load = partial(resolve, a.target, settings=a.settings, ops=ops, cwd=options.cwd)
    behaviours = []
    with Workers(load, a.jobs, a.timeout) as workers:
        name, checks = workers.list_checks(request)
        checks = one_for_each_pair(checks)
        with terminal.progress(len(checks)) as advance:
            for behaviour in workers.run(map(Task, checks), options, measure_in_worker):
                behaviours.append(behaviour)
                advance()
    behaviours.sort(key=lambda behaviour: checks.index(behaviour.check))
    description = described(name, options.seed, behaviours)
    print(description, flush=True)
    if json_path:
        write_json(json_path, description.to_json())
    if plot_path:
        plot.draw(description, figure, plot_path)
    return 0
