"""Prints what each benchmark records beside its time, such as peak memory or a simulation's speed."""


def pytest_terminal_summary(terminalreporter, config):
    for benchmark in config._benchmarksession.benchmarks:
        if benchmark.extra_info:
            figures = ", ".join(f"{name} {value}" for name, value in benchmark.extra_info.items())
            terminalreporter.write_line(f"{benchmark.name}: {benchmark.stats.min:.4g} s, {figures}")
