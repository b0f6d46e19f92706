"""Promises 7, 8 and 9: repeatable on any threads, and safe to interrupt."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ironfit
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from subjects import new

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
RANDOM = {"subsample": 0.7, "max_features": 0.6}


def program(subject, body):
    return f"""
        import glob, os, signal
        import numpy as np, ironfit
        X = np.random.default_rng(0).standard_normal((20_000, 8))
        y = (X[:, 0] * X[:, 1] > 0) + 1 * (X[:, 2] > 1)
        import sys; sys.path.append({str(Path(__file__).parents[1])!r})
        from subjects import new
        model = new(ironfit.{subject.kind.__name__})
        if not {subject.is_tree}:
            y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [0, 1])
        if hasattr(model, "random_state"):
            model.set_params(random_state=0)
        if {subject.is_discrete}:
            X = abs(3 * X).round()
        if {subject.is_network}:
            model.set_params(activation="tanh", tol=1, n_iter_no_change=1)
        if {subject.is_kernel}:
            X, y = X[:1_000], y[:1_000]
            model.set_params(tol=1e-10)
        output = lambda X: np.asarray(model.{subject.method}(X))
        {body}
    """


@pytest.mark.parametrize("shape", [(20_000, 6), (1_500, 80)])
def test_any_thread_count_gives_the_same_bits(subject, shape):
    X, y = subject.numbers(shape[0] // (4 if subject.is_kernel else 1), shape[1])
    models = [subject.make(n_jobs=n_jobs, **RANDOM).fit(X, y) for n_jobs in (1, 2, -1, None, 64)]
    for model in models[1:]:
        assert_array_equal(subject.output(model, X), subject.output(models[0], X))


@pytest.mark.only(of=lambda subject: subject.is_tree)
def test_any_simd_level_gives_the_same_bits(subject, run_python):
    body = """
        import hashlib
        model.fit(X, y)
        print(ironfit._core.SIMD_LEVEL, hashlib.md5(output(X)).hexdigest())
    """
    levels = ["baseline", "sse4.2", "avx2", "avx512"]
    printed = [run_python(program(subject, body), IRONFIT_SIMD=level).split() for level in levels]
    assert printed[0][0] == "baseline"
    assert len({digest for _, digest in printed}) == 1


@pytest.mark.only(of=lambda subject: not subject.is_tree)
def test_other_estimators_agree_between_simd_levels_to_rounding(subject, run_python):
    body = "model.fit(X, y); print(output(X[:50]).tolist())"
    first, *others = (
        json.loads(run_python(program(subject, body), IRONFIT_SIMD=level))
        for level in ("baseline", "avx2", "avx512")
    )
    for other in others:
        assert_allclose(other, first, rtol=1e-8, atol=1e-3 if subject.is_network else 1e-10)


def test_concurrent_callers_get_their_own_results(subject):
    X, y = subject.numbers(1_500 if subject.is_kernel else 6_000)

    def run(seed):
        return subject.output(subject.make(random_state=seed, **RANDOM).fit(X, y), X)

    with ThreadPoolExecutor(4) as pool:
        for seed, output in enumerate(pool.map(run, range(8))):
            assert_array_equal(output, run(seed))


@pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="counts threads in /proc"
)
@pytest.mark.only(of=lambda subject: not subject.is_wrapper)
def test_omp_num_threads_is_read_at_import_and_n_jobs_overrides_it(subject, run_python):
    body = """
        def has_pool():
            # A new thread names itself only once it runs, which can be after a short fit.
            import time; time.sleep(0.2)
            names = glob.glob("/proc/self/task/*/comm")
            return any(open(name).read().startswith("ironfit") for name in names)
        os.environ["OMP_NUM_THREADS"] = "2"
        if hasattr(model, "priors") or not (hasattr(model, "categorical_features") or hasattr(model,
        "kernel")):
            X, y = np.tile(X, (20, 1)), np.tile(y, 20)
        model.fit(X, y); print(has_pool())
        model.set_params(n_jobs=2).fit(X, y); print(has_pool())
    """
    assert run_python(program(subject, body), OMP_NUM_THREADS="1").split() == ["False", "True"]


@posix_only
def test_fitting_works_after_fork(subject, run_python):
    body = """
        model.fit(X, y)
        expected = output(X)
        if os.fork() == 0:
            signal.alarm(60)
            model.fit(X, y)
            os._exit(0 if (output(X) == expected).all() else 1)
        print(os.wait()[1])
    """
    assert run_python(program(subject, body)) == "0"


@posix_only
@pytest.mark.only(of=lambda subject: subject.is_tree)
def test_ctrl_c_stops_a_fit_and_leaves_the_model_as_it_was(subject, run_python):
    # Uninterrupted, this fit would outlast the runner's time limit.
    body = """
        expected = model.fit(X, y).predict(X)
        weak = {"max_depth": 6} if hasattr(model, "bootstrap") else {"learning_rate": 1e-5}
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            if hasattr(model, "n_estimators"):
                model.set_params(n_estimators=10**5, **weak)
                y = y if hasattr(model, "classes_") else X[:, 0]
                model.fit(np.tile(X, (20, 1)), np.tile(y, 20))
            else:
                # On alternating targets a tree peels off one row at a time.
                model.fit(np.arange(10**6)[:, None], np.arange(10**6) % 2)
        except KeyboardInterrupt:
            print((model.predict(X) == expected).all())
    """
    assert run_python(program(subject, body)) == "True"


@posix_only
@pytest.mark.only(of=lambda subject: not subject.is_tree and not subject.is_wrapper)
def test_ctrl_c_stops_any_other_fit(subject, run_python):
    # One row repeated by its strides takes no memory, and minutes to read.
    body = """
        model.fit(X, y)
        expected = output(X)
        endless, labels = np.broadcast_to(np.arange(2e4), (10**7, 20_000)), np.arange(10**7) % 2
        if isinstance(model, (ironfit.LinearRegression, ironfit.Ridge, ironfit.RidgeCV)):
            endless = endless[:, :3_000]
        if hasattr(model, "kernel") or hasattr(model, "n_neighbors"):
            endless, labels = np.random.default_rng(0).random((500_000, 40)), labels[:500_000]
        if isinstance(model, ironfit.NonlinearRegressor):
            endless, labels = np.linspace(0, 1, 10**6)[:, None], labels[:10**6]
            model.set_params(model="+".join("sin(a%d * x + %d)" % (at, at) for at in range(150)))
        if hasattr(model, "prune"):
            endless, labels = np.tile(X, (10, 1)), np.tile(y, 10)
            model.set_params(hidden_layer_sizes=[2_000] * 2, learning_rate_init=1e-4)
        if type(model) is ironfit.CategoricalNB:
            endless, labels = endless[: 10**6, :1_000], labels[: 10**6]
        if hasattr(model, "n_components"):
            model.set_params(n_components=3_000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 1.5)
        try:
            if hasattr(model, "kneighbors"):
                type(model)(p=1).fit(endless, labels).kneighbors()
            elif hasattr(model, "missing_values"):
                type(model)().fit_transform(np.where(endless < 0.1, np.nan, endless))
            else:
                model.fit(endless, labels)
        except KeyboardInterrupt:
            print((output(X) == expected).all())
    """
    assert run_python(program(subject, body)) == "True"


@pytest.mark.only(of=lambda subject: "verbose" in new(subject.kind).get_params())
def test_only_verbose_shows_a_progress_bar(subject, capfd):
    X, y = subject.numbers()
    subject.make().fit(X, y)
    assert capfd.readouterr() == ("", "")

    subject.make(verbose=True).fit(X, y)
    assert "100%" in capfd.readouterr().err


@pytest.mark.only(of=lambda subject: "random_state" in subject.make().get_params(deep=False))
def test_a_fit_draws_from_a_generator_only_if_it_is_random(subject):
    X, y = subject.numbers()
    # These draw, though on so small and clear a table the draws need not show.
    kinds = (ironfit.AdaBoostClassifier, ironfit.KernelLogisticRegression, ironfit.RandomizedLasso)
    may_draw = subject.is_wrapper or subject.kind in kinds
    first, second = (subject.output(subject.make(random_state=it).fit(X, y), X) for it in (1, 2))
    generator = np.random.default_rng(0)
    subject.make(random_state=generator).fit(X, y)
    has_drawn = generator.random() != np.random.default_rng(0).random()
    assert has_drawn == (may_draw or not np.array_equal(first, second))
