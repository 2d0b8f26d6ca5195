import pytest

from admitd.policy.errors import CannotTell
from tests.support.rules import judge, rule, scope, tool

PATHS = tool(paths=("p",))


@pytest.mark.parametrize(
    "when",
    [
        "args.s.contains('x') && args.s != 'a' && size(args.s) == 3 && args.s.endsWith('x')",
        "args.s.matches('x$') && args.s.contains(args.part)",
        "(args.s + args.s).split('x')[1].upperAscii().trim() == 'A\\u0000'",
        "args.list[0] == args.s && !('a' in args.list) && (args.list + [])[0] == args.s",
        "size(args.map) == 2 && args.map.k == 2 && args.map['k\\u0000'] * 2 == 2",
        "!has(args.only) && args['only\\u0000'] == 1 && args.exists(k, k == 'only\\u0000')",
        "parse_json(args.json).k == args.s && parse_yaml(args.json)[0].k == args.s",
        "[1].map(i, [args.s, args.s])[0][1] == args.s",
    ],
)
def test_text_after_a_nul_is_seen(when):
    arguments = {"s": "a\0x", "part": "\0x", "list": ["a\0x"], "map": {"k\0": 1, "k": 2}}
    assert judge(when, {**arguments, "only\0": 1, "json": '{"k": "a\\u0000x"}'}) is True


@pytest.mark.parametrize(
    ("when", "n"),
    [
        ("args.n * 2 == 4 && args.n * 1.5 == 3 && 1.0 + args.n == 3 && -args.n < 0", 2),
        ("args.n * 2 == 5 && args.n - 1 == 1.5 && args.n % 1 == 0.5", 2.5),
        ("args.n / 2 == 2.5 && int(args.n) / 2 == 2 && size('abc') / 2 == 1", 5),
        ("args.n * 100 == 1999 && args.n + 0.01 == 20", 19.99),
        ("args.n in [1.0, 2.0] && args.n > 1.5 && args.n % 2 == 0 && [7, 8][args.n / 2] == 8", 2),
        ("args.n > 10000 && args.n * 2 == 2e20", 10**20),
        ("args.n < 0 && args.n - 1 < 0", -(10**20)),
        ("args.n > 0 && args.n + 1 > 0", 2**63),
        ("args.n * args.n > 1e30", 2**53),
        ("args.n.map(x, x * 2) == [2, 5] && args.n.exists_one(x, x + 1 > 3)", [1, 2.5]),
    ],
)
def test_whole_and_fractional_numbers_mix(when, n):
    assert judge(when, {"n": n, "other": 10**30}) is True


@pytest.mark.parametrize(
    ("when", "why"),
    [
        ("args.absent == 1", "the field `absent` is absent"),
        ("args.map[args.s] == 1", "a field is absent"),
        ("args.s > 1", "not of the type"),
        ("args.s * 2 > 1", "not of the type"),
        ("commands_all(args.s, 0)", "not of the type"),
        ("int(args.s) > 1", "fails on these values"),
        ("timestamp(args.s) > timestamp(0)", "fails on these values"),
        ("'a'.matches(args.s + '(')", "not valid RE2"),
        ("1 / args.zero > 1", "division by zero"),
        ("1e308 * 1e308 > 1", "not finite"),
        ("double(args.nan) > 100", "not finite"),
        ("!path_within(args.s, '/a')", "no absolute cwd"),
        ("host_in('http://a', [args.s + '/'])", "no scheme"),
        ("host_in('http://a', [args.zero])", "a list of strings"),
        ("parse_json(args.s) == 1", "not valid"),
        ("parse_yaml('[' + args.s) == []", "not valid"),
        ("args.s", "neither true nor false"),
        ("args.s ==", "does not compile"),
        ("nothing(args.s)", ""),
    ],
)
def test_a_failure_is_explained_without_the_value(when, why):
    with pytest.raises(CannotTell) as caught:
        rule(when).evaluate(scope({"s": "canary", "zero": 0, "nan": "NaN", "map": {}}))
    assert why in str(caught.value)
    assert "canary" not in str(caught.value)


def test_a_failure_that_cannot_change_the_result_is_absorbed():
    assert judge("path_within('a', '/') && false") is False
    assert judge("args.absent || true") is True
    assert judge("['a', '/b'].exists(p, path_within(p, '/b'))") is True
    assert judge("['a', '/b'].all(p, path_within(p, '/b'))") is None


def test_patterns_may_come_from_the_call():
    facts = {"hosts": ["*.a.test"], "folder": "/srv"}
    assert judge("host_in('http://b.a.test', facts.hosts)", facts=facts) is True
    assert judge("path_matches('/srv/a', [facts.folder + '/*'])", facts=facts) is True


@pytest.mark.parametrize(
    "when",
    [
        "args.many.all(x, x >= 0)",
        "args.some.all(x, args.some.all(y, x + y >= 0))",
        "args.some.all(x, args.many == args.many && !(-1 in args.many))",
        "size([args.long]" + ".map(x, x + x)" * 20 + ") > 0",
        "size([args.long]" + ".map(x, [x, x])" * 20 + ") > 0",
        "args.long.matches('(a|b)*a(a|b){900}c')",
        "'a'.matches(args.long)",
        "path_matches('/a', [args.long])",
    ],
)
def test_costly_work_is_cut_off(when):
    arguments = {"many": list(range(150_000)), "some": list(range(9000)), "long": "ab" * 400_000}
    assert judge(when, arguments) is None


def test_ordinary_work_on_large_arguments_is_not():
    arguments = {"some": list(range(2000)), "long": "a" * 1_000_000, "part": "a" * 400_000 + "b"}
    assert judge("args.some.all(x, x >= 0)", arguments) is True
    assert judge("args.long.matches('AKIA[0-9A-Z]{16}')", arguments) is False
    assert judge("args.long.contains(args.part)", arguments) is False


@pytest.mark.parametrize(
    ("function", "fitting", "other", "second"),
    [
        ("path_within", "/a/b", "/b", "'/a'"),
        ("path_matches", "/a/b", "/b", "['/a/*']"),
        ("host_in", "http://a.test", "http://b.test", "['a.test']"),
        ("commands_all", "ls", "rm", "['ls']"),
        ("commands_any", "ls", "rm", "['ls']"),
    ],
)
def test_a_function_answers_alike_however_it_is_called(function, fitting, other, second):
    for form in ("{}(args.v, {})", "true && {}(args['v'], {})", "{}(args.v, true ? {} : 0)"):
        when = form.format(function, second)
        for value, expected in ((fitting, True), (other, False), (1, None)):
            facts = {"v": other if expected else fitting}
            assert judge(when, {"v": value}, facts=facts) is expected
            assert judge(f"!({when})", {"v": value}) is (None if expected is None else not expected)
    assert judge(f"{function}(facts.v, {second})", {"v": fitting}, facts={"v": other}) is False
    assert judge(f"{function}(has(args.v), {second})", {"v": fitting}) is None


def test_our_functions_and_guards_reach_into_maps_and_loops():
    assert judge("{'k': double(args.nan) > 1}.k", {"nan": "NaN"}) is None
    assert judge("{'k': args.n * 100}.k == 1999 && 'ab'.split('') == ['a', 'b']", {"n": 19.99})
    assert judge("timestamp(60) - timestamp(0) + duration('1m') == duration('2m')")
    assert judge("(true ? duration('1m') : duration('0s')) + duration('1m') == duration('2m')")
    assert judge("uint(args.n) / uint(2) == 2u", {"n": 5})
    doubling = "size([args.long]" + ".map(x, {'a': x, 'b': x})" * 20 + ") > 0"
    assert judge(doubling, {"long": "a" * 100_000}) is None
    assert judge("args.a.matches('((a{50}){20})b')", {"a": "a" * 100_000}) is None
    assert judge("size(paths) == 0 || args.a == 1", {"p": "~", "a": 1}, definition=PATHS) is True


@pytest.mark.parametrize("pair", ["[x, x]", "{x: 1, 'b': args.n}", "{'a': x, 'b': args.n}"])
def test_a_value_past_the_size_bound_is_not_built(pair):
    when = f"[args.long].all(x, size([{pair}, {pair}, {pair}, {pair}, {pair}]) == 5)"
    assert [judge(when, {"long": "a" * size, "n": 1}) for size in (10, 900_000)] == [True, None]
